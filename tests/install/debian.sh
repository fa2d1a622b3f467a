#!/bin/bash
# Follows the README on a new, minimal Debian, as a user who is not root, and then installs the package there.
# Usage, as root: debian.sh [TESTS], where TESTS names test programs to build and run in place of all of `make test`
set -euo pipefail
cd "$(dirname "$0")/../.."
root=$PWD/build/debian
[[ $$ == 1 ]] || exec unshare --mount --pid --kill-child --mount-proc "tests/install/debian.sh" "$@"

# Mounts exist only in this script's own namespace, so none of them is left from an earlier run.
rm -rf --one-file-system "$root"
debootstrap --variant=minbase --include=make,sudo "${SUITE:-stable}" "$root" >"$root.log"
mount --rbind "$root" "$root"
mount -t proc proc "$root/proc"
mount --rbind /sys "$root/sys"
mount --rbind /dev "$root/dev"

inside() {
    chroot --userspec "$1" "$root" env -i HOME=/home/user PATH=/usr/bin:/usr/sbin sh -ec "cd; $2"
}

chroot "$root" useradd --create-home user
mkdir "$root/home/user/tutti"
git ls-files -z | tar --create --null --files-from - | tar --extract --directory "$root/home/user/tutti"
inside root:root 'chown -R user:user tutti'

# Without the right to install, the user is told what to ask for.
refusal=$(inside user:user 'cd tutti; make demo' 2>&1 </dev/null) && exit 1
grep 'As root, run: apt-get install .*cmake' <<<"$refusal"

echo 'user ALL=(ALL) NOPASSWD: ALL' >"$root/etc/sudoers.d/user"
inside user:user 'cd tutti; make demo'
if (($#)); then
    inside user:user "cd tutti; make needs-test mpis configure-test; cmake --build build/test --target $*
        ctest --test-dir build/test --output-on-failure --no-tests=error -R '^($(IFS='|' && echo "$*"))([.]|$)'"
else
    inside user:user 'cd tutti; make test'
fi

inside user:user 'cd tutti; make deb; sudo apt-get -qq install -y --no-install-recommends ./build/release/tutti_*.deb'
inside user:user 'tutti bench -n 2 -e 1k'
# shellcheck disable=SC2016
inside user:user 'cc tutti/examples/hello.c $(pkg-config --cflags --libs tutti) -o hello; tutti run -n 2 ./hello'
echo "All is well on a new Debian."
