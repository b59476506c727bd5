#pragma once

#include <optional>
#include <variant>
#include <vector>

namespace reprise {

/// A model's weights, in the `Matrix` and `Vector` types of a device. An optional part is there if the
/// model's `ModelConfig` calls for it.
template <class Matrix, class Vector>
struct ModelWeights {
  struct Attention {
    Matrix input;
    std::optional<Vector> query_norm;
    std::optional<Vector> key_norm;
    std::optional<Vector> sinks;
  };

  struct DeltaNet {
    Matrix input;
    /// Each tap's weights for all the channels, oldest tap first.
    Vector convolution;
    /// For each value head: `A_log` and `dt_bias`.
    /// Or their logarithms, as the spec says.
    Vector decay_rates;
    Vector time_step_biases;
    Vector norm;
  };

  struct Mlp {
    Matrix gate_up;
    Matrix down;
  };

  struct Experts {
    /// The shared expert, if there is one, comes last in both.
    Matrix router;
    std::vector<Mlp> mlps;
    /// Multiplies each expert's weight.
    std::optional<Vector> scales;
  };

  /// For a layer that has an MLP and experts side by side.
  struct BranchNorms {
    Vector mlp_output;
    Vector router_input;
    Vector experts_input;
    Vector experts_output;
  };

  struct Sandwich {
    Vector mixer_norm;
    Vector mlp_norm;
    /// One value.
    Vector layer_scale;
  };

  /// The block by which a layer takes in its own embedding.
  struct EmbeddingBlock {
    Matrix gate;
    Matrix output;
    Vector norm;
  };

  struct Layer {
    Vector mixer_norm;
    std::variant<Attention, DeltaNet> mixer;
    Matrix mixer_output;
    Vector mlp_norm;
    std::optional<Mlp> mlp;
    std::optional<Experts> experts;
    std::optional<BranchNorms> branch_norms;
    std::optional<Sandwich> sandwich;
    std::optional<EmbeddingBlock> embedding_block;
  };

  /// A layer's embedding is its part of the token's row in `table`, plus its normalised part of a projection
  /// of the main embedding.
  struct LayerEmbeddings {
    Matrix table;
    Matrix projection;
    Vector norm;
  };

  Matrix embedding;
  std::optional<LayerEmbeddings> layer_embeddings;
  std::vector<Layer> layers;
  Vector final_norm;
  std::optional<Matrix> untied_head;

  const Matrix& head() const { return untied_head ? *untied_head : embedding; }
};

}  // namespace reprise
