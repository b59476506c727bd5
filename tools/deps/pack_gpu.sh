#!/usr/bin/env bash
# pack_gpu.sh FILE: run by `tools/gpu --pack`. Builds the server, the GPU's tests and its benchmark, and packs them
# with their libraries, the stages and a tokenizer.

# shellcheck source=tools/deps/common.sh
source "$(dirname "$(realpath "$0")")/common.sh"
# shellcheck source=tools/deps/build.sh
source "$REPRISE_ROOT/tools/deps/build.sh"
# shellcheck source=tools/deps/install.sh
source "$REPRISE_ROOT/tools/deps/install.sh"

max_mib=45
tokenizer=HuggingFaceTB/SmolLM2-135M-Instruct
# Build targets, keyed by their paths in the archive. A rehearsal runs those under emulated/.
declare -A programs=(
  [bin/connector_test]=tests/connector_gpu_test
  [bin/cuda_test]=tests/cuda_gpu_test
  [bin/engine_driver]=tests/engine_driver
  [bin/gpu_speed]=tools/bench/micro/gpu/gpu_speed
  [emulated/connector_test]=tests/connector_emulated_test
  [emulated/cuda_test]=tests/cuda_emulated_test
  [emulated/engine_driver]=tests/emulated_engine_driver
  [emulated/gpu_speed]=tests/emulated_gpu_speed
)

add_programs() {
  local place files
  install_relocatable "$home"
  rm -r "$home/include" "$home/lib/pkgconfig" "$home"/lib/libreprise_connector*
  for place in "${!programs[@]}"; do
    install -D "$REPRISE_BUILD/${programs[$place]}" "$home/$place"
    MESON_INSTALL_DESTDIR_PREFIX=$home "$REPRISE_ROOT/tools/deps/bundle.sh" "$REPRISE_BUILD/${programs[$place]}" lib/reprise
    set_rpath "\$ORIGIN/../lib/reprise" "$home/$place"
  done
  mapfile -t files < <(find "$home"/{bin,emulated,lib} -type f)
  "$REPRISE_DEPS/build/bin/$(uname -m)-conda-linux-gnu-strip" --strip-unneeded "${files[@]}"
}

add_stages() (
  cd "$REPRISE_ROOT"
  install -D --target-directory "$home/tools" tools/gpu
  install -D --mode 644 --target-directory "$home/python/tools/bench" tools/bench/{client,processes}.py
  install -D --mode 644 --target-directory "$home/python/gpu_stages" tools/gpu_stages/*.py
  install -D --mode 644 --target-directory "$home/python/tests/gpu" \
    tests/gpu/{check_logits,driven_engine,hybrid_sequence,reference_cases,tiny_models,tiny_tensors}.py \
    tests/gpu/references.json
  # Otherwise any installed package of these names would be found first.
  touch "$home"/python/{tests,tools}/__init__.py
  git describe --always --dirty >"$home/VERSION" 2>/dev/null || echo "from outside git" >"$home/VERSION"
)

add_tokenizer() {
  local name file
  for name in tokenizer.json tokenizer_config.json; do
    file=$(python -c 'import sys, huggingface_hub as hub; print(hub.hf_hub_download(*sys.argv[1:]))' "$tokenizer" "$name")
    install -D --mode 644 "$file" "$home/tokenizer/$name"
  done
}

(($# == 1)) || die "--pack takes one file at most; see tools/gpu --help"
archive=$1
[[ $archive != -* ]] || die "--pack takes no option such as '$archive'; see tools/gpu --help"
[[ -d $(dirname -- "$archive") && ! -d $archive ]] || die "cannot write an archive as '$archive'"
"$REPRISE_ROOT/tools/setup" caf valijson build python package
build build.ninja
ninja -C "$REPRISE_BUILD" -t query "${programs[bin/cuda_test]}" &>/dev/null ||
  die "$REPRISE_BUILD is without CUDA; run tools/setup cuda, or put nvcc 12 or later on the path"
build all "${programs[@]}"

stage=$(mktemp -d)
trap 'rm -rf "$stage"' EXIT
home=$stage/reprise-gpu
add_programs
add_stages
add_tokenizer
tar --create --gzip --file "$stage/archive" --directory "$stage" --owner 0 --group 0 reprise-gpu
mib=$(du --apparent-size --block-size 1M "$stage/archive" | cut -f 1)
((mib <= max_mib)) || die "the archive would have $mib MiB, and the limit is $max_mib"
mv -- "$stage/archive" "$archive"
say "Wrote $archive, of $mib MiB"
