dashboard = {}
foreach kind : ['html', 'css', 'js']
  dashboard += {kind: import('fs').read('dashboard/dashboard.' + kind)}
endforeach
configure_file(input: 'dashboard/files.hpp.in', output: 'dashboard_files.hpp', configuration: dashboard)

gateway_deps = [
  client,
  cluster,
  session,
  dependency('prometheus-cpp-core', include_type: 'system'),
]

gateway = declare_dependency(
  dependencies: gateway_deps,
  link_with: static_library(
    'gateway',
    files(
      'admin.cpp',
      'allowed_sites.cpp',
      'api_request.cpp',
      'body_budget.cpp',
      'call_metrics.cpp',
      'call_report_formats.cpp',
      'chat_builder.cpp',
      'chat_request.cpp',
      'client_tools.cpp',
      'cluster_metrics.cpp',
      'completions_reply.cpp',
      'completions_request.cpp',
      'content.cpp',
      'cost.cpp',
      'dashboard.cpp',
      'exchange.cpp',
      'explain_routes.cpp',
      'gateway.cpp',
      'hints.cpp',
      'http.cpp',
      'identity.cpp',
      'intake.cpp',
      'item_writer.cpp',
      'ledger.cpp',
      'lineage.cpp',
      'lookout.cpp',
      'message_mender.cpp',
      'messages_reply.cpp',
      'messages_request.cpp',
      'model_cards.cpp',
      'model_finder.cpp',
      'overview.cpp',
      'reply_memory.cpp',
      'reprise_object.cpp',
      'request_fields.cpp',
      'response_store.cpp',
      'responses_input.cpp',
      'responses_reply.cpp',
      'responses_request.cpp',
      'responses_tools.cpp',
      'screen.cpp',
      'session_directory.cpp',
      'status_report.cpp',
      'token_counter.cpp',
      'tool_set.cpp',
      'trace_recorder.cpp',
      'traffic_advice.cpp',
      'traffic_shape.cpp',
      'verbatim_reply.cpp',
      'verbatim_request.cpp',
    ),
    dependencies: gateway_deps,
    override_options: one_unit,
  ),
)

cpp.has_header('boost/beast/version.hpp', dependencies: schema_deps, required: true)

http_server = declare_dependency(
  dependencies: gateway,
  link_with: static_library(
    'http_server',
    files('http_connection.cpp', 'http_server.cpp', 'request_reader.cpp'),
    dependencies: schema,
    override_options: one_unit,
  ),
)
