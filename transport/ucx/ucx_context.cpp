#include "transport/ucx/ucx_context.hpp"

#include <fmt/format.h>
#include <sys/stat.h>
#include <unistd.h>

extern "C" {
#include <ucs/debug/debug.h>
}
#include <ucs/debug/log_def.h>

#include <algorithm>
#include <array>
#include <csignal>
#include <cstdio>
#include <filesystem>
#include <fstream>
#include <mutex>

#include "schema/error.hpp"
#include "schema/log.hpp"

namespace reprise::ucx {
namespace {

std::string_view user_setting(const std::string& name) {
  const char* const value =
      std::getenv(("UCX_" + name).c_str());  // NOLINT(concurrency-mt-unsafe): none is set
  return value == nullptr ? "" : value;
}

bool user_has_set(const std::string& name) {
  return !user_setting(name).empty();
}

/// UCX installs a SIGHUP handler as it loads, to raise its log level. This removes it before `main`.
[[gnu::constructor]] void restore_sighup() {
  if (!user_has_set("DEBUG_SIGNO")) ucs_debug_disable_signal(SIGHUP);
}

/// UCX would write to standard output. Its errors are mostly a peer's death, which the link reports itself.
ucs_log_func_rc_t forward_log(const char*, unsigned, const char*, ucs_log_level_t level,
                              const ucs_log_component_config_t*, const char* format, va_list arguments) {
  std::array<char, 1024> text{};
  std::vsnprintf(text.data(), text.size(), format, arguments);
  const std::string_view line = text.data();
  level == UCS_LOG_LEVEL_FATAL ? log::error("UCX: {}", line) : log::debug("UCX: {}", line);
  return UCS_LOG_FUNC_RC_STOP;
}

void take_over_log() {
  static std::once_flag once;
  if (user_has_set("LOG_LEVEL") || user_has_set("LOG_FILE")) return;
  std::call_once(once, ucs_log_push_handler, forward_log);
}

/// The interface, and every port of every RDMA card.
std::string devices_for(const NetworkScope& scope) {
  using std::filesystem::directory_iterator;
  std::string devices = scope.interface;
  std::error_code absent;
  for (const auto& card : directory_iterator("/sys/class/infiniband", absent)) {
    for (const auto& port : directory_iterator(card.path() / "ports", absent)) {
      devices += fmt::format(",{}:{}", card.path().filename().string(), port.path().filename().string());
    }
  }
  return devices;
}

/// UCX would choose System V segments even where the kernel allows only tiny ones, and the link would then
/// fail.
bool has_shared_memory() {
  constexpr uint64_t needed_bytes = uint64_t{32} << 20;
  uint64_t max_bytes = 0;
  return !(std::ifstream("/proc/sys/kernel/shmmax") >> max_bytes) || max_bytes >= needed_bytes;
}

void configure(ucp_config_t* config, const NetworkScope& scope) {
  const auto set_default = [&](const std::string& name, const std::string& value) {
    if (user_has_set(name)) return;
    // A build of UCX that lacks a transport lacks its settings too.
    if (ucp_config_modify(config, name.c_str(), value.c_str()) != UCS_OK) log::debug("UCX has no {}", name);
  };
  set_default("NET_DEVICES", devices_for(scope));
  set_default("TCP_AF_PRIO", scope.is_ipv6 ? "inet6" : "inet");
  set_default("TCP_BRIDGE_ENABLE", "y");
  // By default `connect` blocks, which a partition would make long.
  set_default("TCP_CONN_NB", "y");
  if (!user_has_set("TCP_TX_SEG_SIZE") && !user_has_set("TCP_RX_SEG_SIZE")) {
    set_default("TCP_TX_SEG_SIZE", "1m");
    set_default("TCP_RX_SEG_SIZE", "1m");
  }
  // UCX sends until a socket is full. A buffer smaller than a segment always fills, so packets get a turn
  // after each segment of bulk memory.
  set_default("TCP_SNDBUF", "256k");
  // Each send names its protocol, so this changes only one thing: UCX stops asking for memory keys that can
  // be revoked, which TCP lacks, and so may receive straight into the pool. A failed link's worker is
  // destroyed before its memory is reused, which is as good.
  set_default("RNDV_THRESH", "inf");
  // UCX's memory-type cache assumes host memory for any allocation that it has not seen, and its hooks miss a
  // statically linked CUDA runtime.
  set_default("MEMTYPE_CACHE", "n");
  if (!scope.is_same_host) return set_default("TLS", "^sm");
  if (user_setting("TLS") == "tcp") return;
  if (!has_shared_memory()) return set_default("TLS", "^sm");

  // Without these, an endpoint that can report failure gets neither shared memory nor a single copy.
  if (!user_has_set("MM_ERROR_HANDLING")) {
    set_default("POSIX_ERROR_HANDLING", "y");
    set_default("SYSV_ERROR_HANDLING", "y");
  }
  set_default("CMA_MEMORY_INVALIDATE", "y");
  // The kernel's copy between processes cannot be revoked, so only a receiver may make it. A sender that woke
  // from a freeze could otherwise write to memory that has been reused.
  set_default("RNDV_SCHEME", "get_zcopy");
  // Without NVLink, UCX would have the sender make the copy between GPUs.
  set_default("CUDA_IPC_ENABLE_GET_ZCOPY", "on");
}

}  // namespace

void check(ucs_status_t status, std::string_view action) {
  if (status == UCS_OK) return;
  throw Error::unavailable(fmt::format("UCX could not {}: {}", action, ucs_status_string(status)));
}

const std::string& host_identity() {
  static const std::string identity = [] {
    std::string text;
    std::ifstream("/proc/sys/kernel/random/boot_id") >> text;
    for (const char* const space : {"/proc/self/ns/net", "/proc/self/ns/ipc", "/proc/self/ns/pid"}) {
      struct stat status{};
      stat(space, &status);
      text += fmt::format(" {}", status.st_ino);
    }
    return fmt::format("{} {}", text, geteuid());
  }();
  return identity;
}

NetworkScope NetworkScope::from(const SocketAddress& local, bool is_same_host) {
  // Peers on one host can always use loopback, whatever addresses they dialed.
  if (is_same_host) return {.interface = "lo", .is_same_host = true};
  const std::optional<std::string> interface = local.interface();
  if (!interface) throw Error::unavailable("no network interface has the address " + local.host_port().host);
  return {*interface, local.family() == AF_INET6};
}

UcxContext::UcxContext(const NetworkScope& scope, const std::vector<std::shared_ptr<BulkPool>>& pools)
    : scope_(scope) {
  take_over_log();
  ucp_config_t* config = nullptr;
  check(ucp_config_read(nullptr, nullptr, &config), "read the UCX_* variables");
  const std::unique_ptr<ucp_config_t, decltype(&ucp_config_release)> config_owner(config, ucp_config_release);
  configure(config, scope);

  const ucp_params_t params{.field_mask = UCP_PARAM_FIELD_FEATURES,
                            .features = UCP_FEATURE_AM | UCP_FEATURE_WAKEUP};
  ucp_context_h context = nullptr;
  check(ucp_init(&params, config, &context),
        fmt::format("start on {} (see UCX_TLS and UCX_NET_DEVICES, if they are set)", scope.interface));
  context_.reset(context);

  for (const std::shared_ptr<BulkPool>& pool : pools) {
    const ucp_mem_map_params_t mapping{
        .field_mask = UCP_MEM_MAP_PARAM_FIELD_ADDRESS | UCP_MEM_MAP_PARAM_FIELD_LENGTH,
        .address = pool->memory().data(),
        .length = pool->memory().size()};
    ucp_mem_h memory = nullptr;
    if (const ucs_status_t status = ucp_mem_map(context, &mapping, &memory); status != UCS_OK) {
      log::warn(
          "UCX could not register a pool of bulk memory ({}), so transfers will be slower; see `ulimit -l`",
          ucs_status_string(status));
      continue;
    }
    registrations_.push_back({pool, memory});
  }
}

UcxContext::~UcxContext() {
  for (const Registration& registration : registrations_) ucp_mem_unmap(get(), registration.memory);
}

bool UcxContext::has_cuda() const {
  ucp_context_attr_t attributes{.field_mask = UCP_ATTR_FIELD_MEMORY_TYPES};
  return ucp_context_query(get(), &attributes) == UCS_OK &&
         (attributes.memory_types >> UCS_MEMORY_TYPE_CUDA & 1) != 0;
}

ucp_mem_h UcxContext::registration_of(const Bulk& bulk) const {
  const auto found = std::ranges::find_if(
      registrations_, [&](const Registration& registration) { return registration.pool->contains(bulk); });
  return found == registrations_.end() ? nullptr : found->memory;
}

}  // namespace reprise::ucx
