#!/bin/bash
# Installs, moves the prefix, and builds and runs a program against it in each way.
source "$(dirname "$0")/../cli/lib.sh"

expect 0 cmake --install "$BUILD" --prefix "$scratch/first"
prefix=$scratch/moved
mv first "$prefix"
lib=$(dirname "$(find "$prefix" -name libtutti.a)")
cp -r "$SOURCE/tests/install/outside" .

runs() {
    expect 0 "$prefix/bin/tutti" run -n 3 "$@"
    shows '^sum 21$'
}

expect 0 readelf --dynamic "$lib/libtutti.so"
shows 'soname: \[libtutti\.so\.[0-9]+\]'
nm --dynamic --defined-only "$lib/libtutti.so" | sed -nE 's/^[0-9a-f]+ [^A] ([^@]+).*/\1/p' | sort >exported
cc -E -P "$prefix/include/tutti.h" | grep -v '^typedef' | grep -oE '\btutti_[a-z0-9_]+\(' | tr -d '(' | sort -u >declared
diff declared exported || fail "the library must export the header's functions and nothing else"

export PKG_CONFIG_PATH=$lib/pkgconfig
read -ra flags < <(pkg-config --cflags --libs tutti)
expect 0 cc outside/sum.c "${flags[@]}" -o shared
runs env LD_LIBRARY_PATH="$lib" ./shared

read -ra flags < <(pkg-config --static --cflags --libs tutti)
for compiler in gcc clang; do
    expect 0 $compiler outside/sum.c "${flags[@]/#-ltutti/-l:libtutti.a}" -o static
    runs ./static
done

expect 0 cmake -S outside -B found -G Ninja -DCMAKE_PREFIX_PATH="$prefix"
expect 0 cmake --build found
runs found/sum
runs found/sum_static

# A repository of the source as it is now, committed or not.
git init --quiet --bare --initial-branch main tutti.git
git --git-dir tutti.git --work-tree "$SOURCE" add --all
git --git-dir tutti.git --work-tree "$SOURCE" -c user.name=test -c user.email= commit --quiet --no-gpg-sign -nm source
# This is also the build with the other compiler.
expect 0 cmake -S outside -B fetched -G Ninja -DURL="file://$scratch/tutti.git" -DCMAKE_C_COMPILER=clang -DTUTTI_WERROR=ON \
    -DTUTTI_CUDA_KERNELS=OFF
expect 0 cmake --build fetched
runs fetched/sum
[[ ! -e fetched/CPackConfig.cmake ]] || fail "Tutti took over the packaging of the project that holds it"
