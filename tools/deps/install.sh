# shellcheck shell=bash
# Installs the build so that it runs from wherever it is moved, for the scripts that make archives.

# set_rpath FOLDERS FILE...: replaces the checkout's folders, which the compiler put in the rpath.
set_rpath() {
  "$REPRISE_DEPS/package/bin/patchelf" --force-rpath --set-rpath "$@"
}

# install_relocatable FOLDER: the folder must not exist yet. It needs `tools/setup package`.
install_relocatable() {
  local libraries
  meson install -C "$REPRISE_BUILD" --no-rebuild --quiet --destdir "$1.installed"
  mv "$(dirname "$(dirname "$(find "$1.installed" -path '*/bin/reprise')")")" "$1"
  rm -r "$1.installed"
  set_rpath "\$ORIGIN/../lib:\$ORIGIN/../lib/reprise" "$1/bin/reprise"
  mapfile -t libraries < <(find "$1/lib" -maxdepth 1 -type f -name 'libreprise*')
  set_rpath "\$ORIGIN:\$ORIGIN/reprise" "${libraries[@]}"
  cp "$REPRISE_ROOT/LICENSE" "$1"
}
