# shellcheck shell=bash
# Cross-compiles the CPU kernels and their tests for 64-bit Arm, and runs them under qemu. It does without meson,
# which would want every library of the project for Arm.

# test_kernels_on_arm [GOOGLETEST_OPTION...]
test_kernels_on_arm() (
  cd "$REPRISE_ROOT" || exit
  local arm=$REPRISE_DEPS/arm output=$REPRISE_BUILD-arm
  local gtest=$arm/usr/src/googletest/googletest gmock=$arm/usr/src/googletest/googlemock
  local compile=("$arm/bin/aarch64-conda-linux-gnu-g++" -std=c++23 -ffp-contract=off -D{FMT,HWY}_HEADER_ONLY
    -I. -isystem{"$gtest","$gmock"}{,/include} -idirafter "$REPRISE_DEPS/build/include")
  local sources=(
    tests/gpu/{attention_kernels,kernels,quantized_products}_test.cpp
    gpu/cpu/{matrix_products,memory,packed_matrix,panel_writer,thread_pool}.cpp
    gpu/model/loaders/{element_type,quantization,tensor_file,tensor_reader}.cpp
    schema/error.cpp
    "$gtest/src/gtest-all.cc" "$gmock"/src/gmock{-all,_main}.cc
  )

  say "Building for Arm in $output"
  mkdir -p "$output"
  "${compile[@]}" -O2 -Wall -Wextra -Wno-missing-field-initializers -c gpu/cpu/kernels.cpp -o "$output/kernels.o"
  # As one file, since the headers cost more to compile than the code.
  printf '#include "%s"\n' "${sources[@]}" >"$output/tests.cpp"
  "${compile[@]}" -c "$output/tests.cpp" -o "$output/tests.o"
  "${compile[@]}" "$output"/{kernels,tests}.o -o "$output/kernels_test" -pthread -static-lib{gcc,stdc++}
  # This CPU has dot products and nothing newer, so it runs NEON and NEON-dot, and traps what they must not use.
  "$arm/bin/qemu-execve-aarch64" -cpu neoverse-n1 -L "$arm/aarch64-conda-linux-gnu/sysroot" \
    "$output/kernels_test" "$@"
)
