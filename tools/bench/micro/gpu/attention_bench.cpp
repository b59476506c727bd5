#include "tools/bench/micro/gpu/attention_bench.hpp"

#include "tools/bench/micro/gpu/card.hpp"
#include "tools/bench/micro/gpu/timing.hpp"

namespace reprise::bench {

AttentionBench::AttentionBench(const CudaModel& model, const EngineInfo& engine, const LoadLayout& layout)
    : model_(model),
      engine_(engine),
      layout_(layout),
      pool_(random_device_buffer(engine.pages * engine.page_bytes)),
      device_(model, engine, pool_),
      forward_(device_, model.info.config, engine),
      output_(device_.allocate(engine.step_tokens, model.info.config.query_size(), Precision::half)) {}

double AttentionBench::seconds_for(const StepLoad& load) {
  const cuda::Stream& stream = device_.stream();
  const uint32_t layers = model_.info.config.layers;
  double seconds = 0;
  for (const Step& step : layout_.steps_of(load, engine_.step_tokens / load.sequences, {})) {
    // A whole pass leaves real queries behind, but also drops the rows that are not sampled.
    const TokenBatch batch(step, engine_);
    device_.prepare(batch);
    forward_.run(model_.weights, batch);
    stream.finish();
    device_.prepare(batch);

    const cuda::Graph graph = stream.capture([&] {
      for (uint32_t layer = 0; layer < layers; ++layer) device_.attend(layer, device_.queries(), output_);
    });
    seconds += median_seconds([&] {
      stream.replay(graph);
      stream.finish();
    });
  }
  return seconds / layers;
}

}  // namespace reprise::bench
