#!/usr/bin/env bash
# bundle.sh PROGRAM FOLDER: run by `meson install`. Copies the libraries that PROGRAM takes from .deps into FOLDER
# under the prefix, so that the installation outlives the checkout. A build with other libraries gets none.

# shellcheck source=tools/deps/common.sh
source "$(dirname "$(realpath "$0")")/common.sh"

folder=$MESON_INSTALL_DESTDIR_PREFIX/$2

# Prints those of the libraries that the given files load which are in .deps.
pinned_libraries_of() {
  local library
  ldd "$@" | sed -n 's/.* => \(.*\) (0x.*/\1/p' | sort -u | while read -r library; do
    [[ $(realpath "$library") != "$REPRISE_DEPS"/* ]] || echo "$library"
  done
}

# UCX loads its transports by itself, from beside its own libraries. Its hooks on CUDA's allocations are left out:
# they need libcudart, and Reprise never frees device memory that UCX has seen.
modules=()
if [[ $(pinned_libraries_of "$1") == */libucp.* ]]; then
  mapfile -t modules < <(find "$REPRISE_DEPS/build/lib/ucx" -name '*.so.0' -not -name '*perftest*' -not -name 'libucm_cuda*')
  install -D --target-directory "$folder/ucx" "${modules[@]}"
fi
pinned_libraries_of "$1" "${modules[@]}" | while read -r library; do
  install -D --target-directory "$folder" "$library"
done
