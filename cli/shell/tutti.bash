# shellcheck shell=bash
# Completion for tutti. Flags come from the command's help, and names from its refusal of an empty one.

# _tutti_names WORD...: what may follow these words.
_tutti_names() {
    "$@" 2>&1 </dev/null | sed -nE 's/.*: expected one of (.*); did you mean.*/\1/p' | tr -d ,
}

_tutti() {
    # shellcheck disable=SC2034
    local cur prev words cword split
    _init_completion -s || return
    local tutti=${words[0]/#\~\//$HOME/} command=() help names i
    ((cword == 1)) || command=("${words[1]}")
    help=$("$tutti" "${command[@]}" --help 2>/dev/null) || return
    local with_value
    with_value=$(sed -nE 's/^  ((-.),|   ) (--[a-z_-]+)=.*/\2 \3/p' <<<"$help" | tr '\n' ' ')

    if [[ ${help%%$'\n'*} == *PROGRAM* ]]; then
        # Readline splits --flag=value into three words, and _command_offset counts those.
        for ((i = 2; i <= COMP_CWORD; i++)); do
            if [[ ${COMP_WORDS[i + 1]-} == = ]]; then
                ((i += 2))
            elif [[ ${COMP_WORDS[i]} && " $with_value -np " == *" ${COMP_WORDS[i]} "* ]]; then
                ((i += 1))
            elif [[ ${COMP_WORDS[i]} != -* ]]; then
                _command_offset "$i"
                return
            fi
        done
    fi

    if [[ " $with_value " == *" $prev "* ]]; then
        names=$(_tutti_names "$tutti" "${command[@]}" "$prev" '' --help)
    elif [[ $cur == -* ]]; then
        names=$(sed -nE 's/^  (-.,|   ) (--[a-z_-]+).*/\2/p' <<<"$help")
    else
        names=$(_tutti_names "$tutti" "${command[@]}" '')
    fi
    local last=${cur##*,}
    mapfile -t COMPREPLY < <(compgen -P "${cur%"$last"}" -W "$names" -- "$last")
}

complete -F _tutti tutti
