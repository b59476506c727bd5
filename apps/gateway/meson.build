dashboard = {}
foreach kind : ['html', 'css', 'js']
  dashboard += {kind: import('fs').read('dashboard/dashboard.' + kind)}
endforeach
configure_file(input: 'dashboard/files.hpp.in', output: 'dashboard_files.hpp', configuration: dashboard)

gateway_deps = [
  client,
  cluster,
  net,
  session,
  dependency('prometheus-cpp-core', include_type: 'system'),
]

gateway = declare_dependency(
  dependencies: gateway_deps,
  link_with: static_library(
    'gateway',
    files(
      'access.cpp',
      'admin/cluster_metrics.cpp',
      'admin/explain_reports.cpp',
      'admin/overview.cpp',
      'admin/status_report.cpp',
      'admin/telemetry.cpp',
      'allowed_sites.cpp',
      'api/api_request.cpp',
      'api/chat/chat_request.cpp',
      'api/chat/completions_reply.cpp',
      'api/chat/completions_request.cpp',
      'api/chat_builder.cpp',
      'api/client_tools.cpp',
      'api/content.cpp',
      'api/hints.cpp',
      'api/item_writer.cpp',
      'api/messages/messages_reply.cpp',
      'api/messages/messages_request.cpp',
      'api/model_cards.cpp',
      'api/model_finder.cpp',
      'api/passthrough/message_normalizer.cpp',
      'api/passthrough/passthrough_reply.cpp',
      'api/passthrough/passthrough_request.cpp',
      'api/reply_memory.cpp',
      'api/reprise_object.cpp',
      'api/request_fields.cpp',
      'api/request_parser.cpp',
      'api/response_sender.cpp',
      'api/responses/response_store.cpp',
      'api/responses/responses_input.cpp',
      'api/responses/responses_reply.cpp',
      'api/responses/responses_request.cpp',
      'api/responses/responses_tools.cpp',
      'api/tool_set.cpp',
      'gateway.cpp',
      'routes.cpp',
      'sessions/session_directory.cpp',
      'sessions/session_names.cpp',
      'usage/call_metrics.cpp',
      'usage/call_report.cpp',
      'usage/cost.cpp',
      'usage/trace_recorder.cpp',
      'usage/traffic_advice.cpp',
      'usage/traffic_shape.cpp',
      'usage/usage_log.cpp',
    ),
    dependencies: gateway_deps,
    override_options: one_unit,
  ),
)
