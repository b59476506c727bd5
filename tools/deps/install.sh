# shellcheck shell=bash
# Installs the build so that it runs from wherever it is moved, for the scripts that make archives.

# look_for_libraries_in FOLDERS FILE...: in place of the checkout's own folders, which the compiler has added.
look_for_libraries_in() {
  "$REPRISE_DEPS/package/bin/patchelf" --force-rpath --set-rpath "$@"
}

# install_movable FOLDER: which must not exist yet. It needs the part `package`.
install_movable() {
  local libraries
  meson install -C "$REPRISE_BUILD" --no-rebuild --quiet --destdir "$1.installed"
  mv "$(dirname "$(dirname "$(find "$1.installed" -path '*/bin/reprise')")")" "$1"
  rm -r "$1.installed"
  look_for_libraries_in "\$ORIGIN/../lib:\$ORIGIN/../lib/reprise" "$1/bin/reprise"
  mapfile -t libraries < <(find "$1/lib" -maxdepth 1 -type f -name 'libreprise*')
  look_for_libraries_in "\$ORIGIN:\$ORIGIN/reprise" "${libraries[@]}"
  cp "$REPRISE_ROOT/LICENSE" "$1"
}
