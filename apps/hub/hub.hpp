#pragma once

#include <chrono>
#include <filesystem>
#include <functional>
#include <optional>
#include <stop_token>
#include <string>
#include <string_view>

#include "gpu/model/gguf/gguf_parts.hpp"

namespace reprise {

struct HubToken {
  /// Empty for none. It is checked only when it is sent, so a bad one stops nothing but downloads.
  std::string text;
  /// The variable or file that it came from, for messages.
  std::string source;
};

/// Where models come from and where they are kept.
struct HubSettings {
  /// Reads the variables that `huggingface_hub` reads, with the same defaults.
  static HubSettings from_environment();

  std::string endpoint = "https://huggingface.co";
  std::filesystem::path cache;
  /// It is sent to `endpoint` alone.
  HubToken token;
  /// Use the cache and never the network.
  bool offline = false;
  /// The CA certificates, as a bundle or a folder. If both are empty, libcurl chooses.
  std::filesystem::path ca_file;
  std::filesystem::path ca_folder;
  /// How long to wait for an answer about a file, and for the next bytes of a download.
  std::chrono::seconds metadata_timeout{10};
  std::chrono::seconds stall_timeout{10};
  /// The backoff before the first retry. It doubles with each retry that makes no progress.
  std::chrono::milliseconds retry_backoff{500};
};

struct FetchHooks {
  /// Called with the model's folder once `config.json` is in it, before the weights are fetched. It throws to
  /// refuse the model. It may be empty, and is not called for a model that was given as a folder.
  std::function<void(const std::filesystem::path& folder)> check_config;
  /// The same for GGUF files, with the headers of all parts.
  std::function<void(const GgufParts& headers)> check_gguf;
  /// A stop makes `fetch_model` throw an `Error` with the code `cancelled`, and keep what has arrived.
  std::stop_token stop;
  /// False for a node that only turns text into tokens.
  bool with_weights = true;
};

struct FetchedModel {
  /// A folder in Hugging Face's layout, or a GGUF file. That file may be absent if no weights were asked for.
  std::filesystem::path path;
  /// Set for GGUF files.
  std::optional<GgufParts> gguf;
};

/// Whether `model` is a file or a folder on this machine, or such a folder with `:TAG` after it.
bool is_local_model(std::string_view model);

/// Finds a model's files. `model` is local, or is a hub id (`owner/name`, with `:TAG` for GGUF files and
/// `@revision`), whose missing files are downloaded into the cache.
FetchedModel fetch_model(std::string_view model, const HubSettings& settings, const FetchHooks& hooks);

}  // namespace reprise
