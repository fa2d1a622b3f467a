#!/bin/bash
# The Debian package, unpacked: its command, its man page and where its files lie. debian.sh installs it.
# shellcheck source=tests/launchers/lib.sh
source "$SOURCE/tests/launchers/lib.sh"
needs dpkg-shlibdeps file mandoc

expect 0 cpack --config "$BUILD/CPackConfig.cmake" -B .
expect 0 dpkg-deb --field tutti_*.deb Depends
shows 'libhwloc.*libsodium'
lacks 'ucx|mpi'
dpkg-deb --extract tutti_*.deb root
expect 0 root/usr/bin/tutti bench -n 2 -e 1k --iters 1
expect 0 ls root/usr/share/{bash-completion/completions/tutti,zsh/vendor-completions/_tutti,doc/tutti/LICENSE}

page=root/usr/share/man/man1/tutti.1
expect 0 mandoc -T lint -W warning $page
tutti() {
    ARGP_HELP_FMT=rmargin=999 root/usr/bin/tutti "$@"
}
tutti --help >help
sed -nE '/Commands:/,/Options:/s/^  ([a-z]+) .*/\1/p' help | while read -r command; do
    tutti "$command" --help | grep -v '^Mandatory or'
done >commands
tutti info | sed -nE '/^Settings/,$ { /^ /!d; s/^(  TUTTI_[A-Z_]+)=.*/\1/; p; }' >settings
mandoc -T ascii -O width=999 $page | sed 's/.\x08//g' | tr -s ' \n' ' ' >output
while read -r line; do
    grep -qF -- "$line" output || fail "the man page lacks: $line"
done < <(sed -E 's/^Usage: //; s/:$//; s/ +/ /g' help commands settings)
shows 'TUTTI_TIMEOUT=30m '
