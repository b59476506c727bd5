# shellcheck shell=bash
# Puts the pinned tools first on the path. The scripts source this, and so can a bash shell:
#
#     . tools/deps/env.sh

REPRISE_ROOT=$(CDPATH='' cd -P "$(dirname "${BASH_SOURCE[0]}")/../.." && pwd)
REPRISE_DEPS=$(realpath -m "$REPRISE_ROOT/.deps")
REPRISE_BUILD=$(realpath -m "${REPRISE_BUILD:-$REPRISE_ROOT/build}")
export REPRISE_BUILD

# The linters follow the compiler, since they bring a second linker.
export PATH=$REPRISE_DEPS/python/bin:$REPRISE_DEPS/build/bin:$REPRISE_DEPS/cuda/bin:$REPRISE_DEPS/lint/bin:$PATH
export CXX=${REPRISE_CXX:-$REPRISE_DEPS/build/bin/g++}
export BOOST_ROOT=$REPRISE_DEPS/build
# The system's libraries and Python packages must not mix with the pinned ones.
export PKG_CONFIG_LIBDIR=$REPRISE_DEPS/build/lib/pkgconfig:$REPRISE_DEPS/build/share/pkgconfig
export PYTHONNOUSERSITE=1
unset PKG_CONFIG_PATH PYTHONHOME PYTHONPATH
