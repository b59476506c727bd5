#include "apps/gateway/usage/trace_recorder.hpp"

#include <fcntl.h>
#include <unistd.h>

#include "actors/tenants/tenant.hpp"
#include "schema/error.hpp"
#include "schema/limits.hpp"
#include "schema/log.hpp"
#include "schema/tuning.hpp"
#include "schema/util/json_writer.hpp"

namespace reprise {

TraceRecorder::TraceRecorder(std::filesystem::path path, uint64_t salt)
    : path_(std::move(path)), salt_(salt) {
  // Mode 0600, since a trace shows when each session called and how much.
  if (const int made = open(path_.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600); made >= 0)
    close(made);
  file_.open(path_, std::ios::app);
  if (!file_)
    throw Error::invalid(fmt::format("cannot write the trace {}: {}", path_.string(), describe_errno(errno)));
  if (!std::filesystem::is_regular_file(path_)) return;
  bytes_ = std::filesystem::file_size(path_);
  std::error_code ignored;
  std::filesystem::permissions(path_, std::filesystem::perms::others_all,
                               std::filesystem::perm_options::remove, ignored);
}

void TraceRecorder::record(const CallReport& call) {
  if (!file_.is_open()) return;
  // An id need only differ from those of blocks with the same prefix, so a few bits suffice.
  constexpr uint64_t id_mask = (1U << 24) - 1;
  const PromptShape& prompt_shape = call.usage.prompt_shape;
  JsonWriter json;
  json.object([&] {
    json.field("timestamp",
               std::chrono::floor<std::chrono::milliseconds>(call.began).time_since_epoch().count());
    json.field("class", class_names.at(std::to_underlying(call.call_class)));
    json.field("input_length", prompt_shape.tokens);
    json.field("output_length", call.usage.completion_tokens);
    json.field("block_size", tuning::trace_block_tokens);
    json.key("hash_ids").array([&] {
      for (const uint32_t hash : prompt_shape.prefix_hashes) json.value(stable_hash(hash, salt_) & id_mask);
    });
  });
  const std::string line = json.take() + '\n';
  if (bytes_ + line.size() > limits::trace_file_bytes) {
    log::warn("the trace {} is full, so recording has stopped", path_.string());
    return file_.close();
  }
  if (file_ << line << std::flush) {
    bytes_ += line.size();
    return;
  }
  log::warn("recording to the trace {} has stopped: {}", path_.string(), describe_errno(errno));
  file_.close();
  std::error_code ignored;
  std::filesystem::resize_file(path_, bytes_, ignored);  // A partial line would corrupt the trace.
}

}  // namespace reprise
