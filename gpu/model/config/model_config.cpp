#include "gpu/model/config/model_config.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <ranges>

#include "gpu/model/config/gguf_config.hpp"
#include "gpu/model/config/quantization_config.hpp"
#include "gpu/model/families/registry.hpp"
#include "schema/limits.hpp"

namespace reprise {
namespace {

const ModelFamily& family_of(Json root) {
  const Json type = root.at("model_type");
  const auto* family = std::ranges::find_if(families::all, [&](const ModelFamily& candidate) {
    return type.as_string() == candidate.model_type ||
           (candidate.is_multimodal() && type.as_string() == fmt::format("{}_text", candidate.model_type));
  });
  if (family == families::all.end()) {
    throw unsupported(type, fmt::to_string(fmt::join(
                                families::all | std::views::transform(&ModelFamily::model_type), ", ")));
  }
  if (const auto architectures = root.find("architectures")) {
    for (const Json name : architectures->items()) {
      if (family->is_multimodal() && name.as_string() == family->multimodal_architecture) continue;
      if (name.as_string() != family->architecture) throw unsupported(name, family->architecture);
    }
  }
  return *family;
}

void refuse_variants(const ConfigJson& json, const ModelFamily& family) {
  for (const auto* key : {"num_experts", "num_local_experts", "n_routed_experts"}) {
    if (const auto experts = json.find(key); experts && experts->as_int() > 0 && !family.reads_experts)
      throw experts->invalid(fmt::format("is set, but a {} model has no experts", family.model_type));
  }
  const auto overrides = json.find("per_layer_config");
  if (overrides && !overrides->members().empty() && !family.reads_per_layer_config)
    throw overrides->invalid(fmt::format("is not supported in a {} model", family.model_type));
  json.require("is_causal", true);
}

/// A window that no sequence can outgrow hides nothing, and full attention needs no checkpoints.
void drop_unreachable_windows(ModelConfig& config) {
  for (LayerSpec& layer : config.layers) {
    AttentionSpec* attention = layer.attention();
    if (attention != nullptr && attention->window >= config.context_tokens) attention->window.reset();
  }
}

}  // namespace

ModelConfig ModelConfig::load(const std::filesystem::path& model) {
  if (is_gguf(model)) return load_gguf_config(GgufParts::load(model));
  return from_json(JsonDocument::load(model / "config.json").root());
}

ModelConfig ModelConfig::from_json(Json root) {
  const ModelFamily& family = family_of(root);
  const ConfigJson json(family.is_multimodal() ? root.find("text_config").value_or(root) : root,
                        family.defaults);
  ModelConfig config;
  read_quantization_config(root, family.reads_mxfp4, config);
  read_quantization_config(json.object(), family.reads_mxfp4, config);
  refuse_variants(json, family);

  config.family = family.model_type;
  config.vocabulary_size = json.count("vocab_size", limits::model_vocabulary_size);
  config.layers.resize(json.count("num_hidden_layers", limits::model_layers));
  config.hidden_size = json.count("hidden_size", limits::model_width);
  config.context_tokens = std::min(json.count("max_position_embeddings"), limits::model_context_tokens);
  const auto epsilon = json.find("rms_norm_eps");
  config.norm_epsilon = static_cast<float>(epsilon ? epsilon->as_number(1e-30, 1) : 1e-6);
  // The head belongs to the outer model of a multimodal checkpoint.
  const auto tied = root.find("tie_word_embeddings");
  config.tied_head = tied ? tied->as_bool() : json.flag("tie_word_embeddings");

  family.configure(json, config);
  drop_unreachable_windows(config);
  return config;
}

}  // namespace reprise
