# shellcheck shell=bash
# What the scripts in tools/ share.

set -euo pipefail
shopt -s inherit_errexit
# shellcheck source=tools/deps/env.sh
source "$(dirname "${BASH_SOURCE[0]}")/env.sh"

say() {
  echo "==> $*" >&2
}

die() {
  echo "error: $*" >&2
  exit 1
}

# Prints the comment at the top of the running script, if the first argument asks for it.
handle_help() {
  [[ ${1:-} == -h || ${1:-} == --help ]] || return 0
  sed -n '1d; /^#/!q; s/^# \?//p' "$0"
  exit 0
}

# locked FILE COMMAND...: runs a command when no other holds the file. The lock dies with its holders.
locked() (
  mkdir -p "$(dirname "$1")"
  exec 9>>"$1"
  if ! flock --nonblock 9; then
    say "Waiting for another run, which holds $1"
    flock 9
  fi
  "${@:2}"
)

# Each folder that the scripts make gets a stamp, last of all, that says what it was made from. A folder with no
# stamp or another one is made again. That covers an interrupted run, a changed pin and a moved checkout.
has_stamp() {
  [[ -f $1/.stamp && $(<"$1/.stamp") == "$2" ]]
}

write_stamp() {
  echo "$2" >"$1/.stamp"
}

# Prints the path of the nvcc that the build will try, if there is one.
find_nvcc() {
  command -v nvcc || command -v /usr/local/cuda/bin/nvcc
}

# The lines of tools/deps/NAME.txt, without comments.
pins() {
  sed 's/[[:space:]]*#.*//; /^$/d' "$REPRISE_ROOT/tools/deps/$1.txt"
}
