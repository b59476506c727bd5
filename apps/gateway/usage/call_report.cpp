#include "apps/gateway/usage/call_report.hpp"

#include <fmt/chrono.h>

#include "actors/tenants/tenant.hpp"
#include "actors/text/reply_text.hpp"
#include "schema/codec/call_wire.hpp"
#include "schema/util/json_writer.hpp"

namespace reprise {

CallReport read_report(wire::CallReport::Reader in) {
  return {.id = CallId{in.getId()},
          .model = in.getModel(),
          .tenant = in.getTenant(),
          .call_class = wire::read_enum(in.getCallClass(), CallClass::batch),
          .task = in.getTask(),
          .task_name = std::string(wire::view(in.getTaskName())),
          .session = in.getSession(),
          .session_name = std::string(wire::view(in.getSessionName())),
          .ends_task = in.getEndsTask(),
          .began = WallTime(Duration(in.getBeganNs())),
          .seconds = in.getSeconds(),
          .ttft_s = in.getFirstTokenS(),
          .status = wire::read_enum(in.getStatus(), CallStatus::cancelled),
          .usage = wire::read(in.getUsage())};
}

void write_report(wire::CallReport::Builder out, const CallReport& report) {
  out.setId(std::to_underlying(report.id));
  out.setModel(wire::text(report.model));
  out.setTenant(wire::text(report.tenant));
  out.setCallClass(std::to_underlying(report.call_class));
  out.setTask(report.task);
  out.setTaskName(wire::text(report.task_name));
  out.setSession(report.session);
  out.setSessionName(wire::text(report.session_name));
  out.setEndsTask(report.ends_task);
  out.setBeganNs(Duration(report.began.time_since_epoch()).count());
  out.setSeconds(report.seconds);
  out.setFirstTokenS(report.ttft_s);
  out.setStatus(std::to_underlying(report.status));
  wire::write(out.initUsage(), report.usage);
}

std::string log_line(const CallReport& report, const Prices& prices, std::string_view error_code,
                     std::string_view trace_id) {
  JsonWriter json;
  const auto text = [&](const char* key, std::string_view value) {
    if (!value.empty()) json.field(key, repair_utf8(value));
  };
  const auto seconds = [&](const char* key, double value) {
    json.key(key).raw(fmt::format("{:.4f}", value));
  };
  json.object([&] {
    text("time", fmt::format("{:%FT%TZ}", std::chrono::floor<std::chrono::milliseconds>(report.ended())));
    text("call", to_string(report.id));
    text("trace_id", trace_id);
    text("status", to_string(report.status));
    text("error", error_code);
    text("model", report.model);
    text("tenant", report.tenant);
    text("class", class_names.at(std::to_underlying(report.call_class)));
    text("task", report.task_name);
    text("session", report.session_name);
    seconds("total_s", report.seconds);
    if (report.status != CallStatus::completed) return;
    const Usage& usage = report.usage;
    text("worker", usage.worker);
    json.field("prompt_tokens", usage.prompt_tokens);
    json.field("cached_tokens", usage.cached_tokens);
    json.field("output_tokens", usage.completion_tokens);
    if (usage.miss) text("miss", to_string(usage.miss->reason));
    seconds("first_token_s", report.ttft_s);
    seconds("queue_s", usage.timing.queue_s);
    seconds("fetch_s", usage.timing.fetch_s);
    seconds("prefill_s", usage.timing.prefill_s);
    seconds("device_s", usage.device_s);
    if (const auto money = Cost(usage, prices.of(report.model)).money) json.field("money", *money);
  });
  return json.take();
}

}  // namespace reprise
