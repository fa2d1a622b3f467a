#!/bin/bash
# Runs the AVX-512 kernels' tests on any x86-64 machine: Bochs emulates a Skylake server, and boots Debian's Linux on it.
# Usage: avx512.sh [BUILD], a build with the tests on
set -euo pipefail
cd "$(dirname "$0")/../.."
if dpkg --compare-versions "$(dpkg-query -W -f '${Version}' bochs)" lt 3; then
    echo "This needs Bochs 3, as in Debian 13: version 2 rounds ties wrongly on the way to f16." >&2
    exit 1
fi
build=$(realpath "${1:-build/test}")
cmake --build "$build" --target test_fold_kernels
mkdir -p build/avx512/{disc,root}
cd build/avx512

if [[ ! -e disc/linux ]]; then
    package=$(apt-cache depends linux-image-cloud-amd64 | sed -n 's/.*Depends: //p')
    apt-get -qq -o APT::Sandbox::User="$(id -un)" download "$package"
    dpkg-deb --fsys-tarfile "$package"_*.deb | tar --extract --to-stdout --wildcards './boot/vmlinuz-*' >linux
    mv linux disc
fi

# The test is the first process, and its end restarts the machine, which ends Bochs.
cp "$build/bin/test_fold_kernels" root/init
ldd root/init | grep -o '/[^ ]*' | xargs cp --parents --target-directory root
(cd root && find . | cpio --quiet --create --format newc) >disc/initrd
cp /usr/lib/ISOLINUX/isolinux.bin /usr/lib/syslinux/modules/bios/ldlinux.c32 disc
# Bochs misstates the size of the compacted formats of saved registers.
echo 'default linux initrd=initrd console=ttyS0 quiet panic=-1 reboot=t mitigations=off cryptomgr.notests' \
    'clearcpuid=321,323 -- avx512' >disc/isolinux.cfg
genisoimage -quiet -b isolinux.bin -no-emul-boot -boot-load-size 4 -boot-info-table -o disc.iso disc

cat >bochsrc <<'END'
cpu: model=corei7_skylake_x, ips=400000000, reset_on_triple_fault=0
megs: 256
vgaromimage: file=/usr/share/vgabios/vgabios.bin
ata0-master: type=cdrom, path=disc.iso, status=inserted
boot: cdrom
com1: enabled=1, mode=file, dev=console.txt
display_library: term
sound: driver=dummy
panic: action=fatal
log: bochs.log
END
rm -f console.txt
TERM=vt100 timeout 1800 bochs -q -f bochsrc </dev/null >screen.txt 2>&1 || true
grep -a -B99 -m1 'Kernel panic' console.txt
grep -aq 'instruction set: avx512' console.txt
grep -aq 'Attempted to kill init! exitcode=0x00000000' console.txt
