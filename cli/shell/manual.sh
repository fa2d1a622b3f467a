#!/bin/sh
# Writes the man page from the command's own help and its table of settings, so that the two cannot differ.
# Usage: manual.sh TUTTI PAGE
set -eu
here=$(dirname "$0")
tutti=$1
page=$2
# shellcheck disable=SC2046
unset $(env | sed -nE 's/^(TUTTI_[A-Za-z0-9_]*)=.*/\1/p')
export LC_ALL=C ARGP_HELP_FMT=rmargin=999,no-dup-args-note

texts=$(
    "$tutti" --help
    for command in $("$tutti" --help | sed -nE '/Commands:/,/Options:/s/^  ([a-z]+) .*/\1/p'); do
        "$tutti" "$command" --help || exit
    done
    "$tutti" info
)
printf '%s\n' "$texts" | sed 's/\\/\\e/g; s/-/\\-/g' |
    awk -v version="$("$tutti" --version)" -v date="$(date -u -r "$tutti" +%F)" -f "$here/manual.awk" >"$page"
