# shellcheck shell=bash
# Builds with sanitizers. They use the linters' clang, which has libFuzzer, over the pinned g++'s libraries.

# use_sanitizer address|thread: later builds go to build-address, which has UBSan too, or to build-thread.
use_sanitizer() {
  local target sanitizers=$1
  target=$(uname -m)-conda-linux-gnu
  "$REPRISE_ROOT/tools/setup" caf valijson build lint
  export CXX="$REPRISE_DEPS/lint/bin/clang++-22 --no-default-config --target=$target"
  CXX+=" --sysroot=$REPRISE_DEPS/build/$target/sysroot --gcc-toolchain=$REPRISE_DEPS/build"
  export REPRISE_CXX=$CXX # The scripts that this one calls set CXX afresh.
  export CPPFLAGS="-isystem $REPRISE_DEPS/build/include"
  export LDFLAGS="-L$REPRISE_DEPS/build/lib -Wl,-rpath,$REPRISE_DEPS/build/lib"
  export CXXFLAGS="-gline-tables-only -fno-sanitize-recover=all"
  if [[ $1 == address ]]; then
    sanitizers+=,undefined
    CXXFLAGS+=" -fsanitize=fuzzer-no-link -fsanitize-coverage-ignorelist=$REPRISE_ROOT/tests/fuzz/unguided.txt"
  fi
  # For the examples, which the tests build as a project of their own.
  CXXFLAGS+=" -fsanitize=$sanitizers"
  LDFLAGS+=" -fsanitize=$sanitizers"
  export REPRISE_BUILD=$REPRISE_ROOT/build-$1
  export REPRISE_MESON_OPTIONS="-Db_sanitize=$sanitizers -Db_lundef=false -Doptimization=1 -Dcuda=disabled"
  export ASAN_OPTIONS=allow_addr2line=1 UBSAN_OPTIONS=allow_addr2line=1:print_stacktrace=1
  export LSAN_OPTIONS=suppressions=$REPRISE_ROOT/tests/known_leaks.txt:print_suppressions=0
  export TSAN_OPTIONS=allow_addr2line=1:halt_on_error=1
}
