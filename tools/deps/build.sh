# shellcheck shell=bash
# Configures and builds $REPRISE_BUILD with the pinned tools.

configure() {
  local nvcc options stamp
  read -ra options <<<"-Dcaf_prefix=$REPRISE_DEPS/caf ${REPRISE_MESON_OPTIONS:-}"
  # Packages keep the times at which they were made, so ninja would not notice a changed pin by itself.
  stamp=$(echo "$REPRISE_ROOT $REPRISE_BUILD ${options[*]}" && cat "$REPRISE_DEPS"/{build,caf}/.stamp)
  if nvcc=$(find_nvcc); then stamp+=$'\n'$(realpath "$nvcc"; "$nvcc" --version || true); fi
  if has_stamp "$REPRISE_BUILD" "$stamp"; then return; fi

  say "Configuring $REPRISE_BUILD"
  if [[ -d $REPRISE_BUILD/meson-private ]]; then
    # meson-private stays, so that an interrupted run still recognizes a build folder.
    rm -f "$REPRISE_BUILD/.stamp"
    find "$REPRISE_BUILD" -mindepth 1 -not -path "$REPRISE_BUILD/meson-private" -delete
  fi
  meson setup "${options[@]}" "$REPRISE_BUILD" "$REPRISE_ROOT"
  write_stamp "$REPRISE_BUILD" "$stamp"
}

configure_and_build() {
  configure
  if [[ $(ninja -C "$REPRISE_BUILD" -n "$@") == *"no work to do"* ]]; then return; fi
  say "Building"
  ninja -C "$REPRISE_BUILD" "$@"
}

# build TARGET...: silent if there is nothing to do, and never writes to standard output.
build() {
  locked "$REPRISE_DEPS/lock" configure_and_build "$@" >&2 </dev/null
}
