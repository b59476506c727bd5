#include "transport/ucx/peer_endpoints.hpp"

#include <fmt/format.h>

#include <random>

#include "transport/link/bytes.hpp"
#include "transport/link/packet.hpp"

namespace reprise::ucx {
namespace {

constexpr unsigned packet_message = 0;
constexpr unsigned bulk_message = 1;

uint64_t random_token() {
  std::random_device source;
  return std::uniform_int_distribution<uint64_t>()(source);
}

bool is_rendezvous(const ucp_am_recv_param_t* param) {
  return (param->recv_attr & UCP_AM_RECV_ATTR_FLAG_RNDV) != 0;
}

}  // namespace

PeerEndpoints::PeerEndpoints(const UcxContext& context, link::ConnectionId id, link::LinkDriverEvents& events)
    : context_(context), id_(id), events_(events), token_(random_token()) {
  const ucp_worker_params_t params{.field_mask = UCP_WORKER_PARAM_FIELD_THREAD_MODE,
                                   .thread_mode = UCS_THREAD_MODE_SINGLE};
  ucp_worker_h worker = nullptr;
  check(ucp_worker_create(context.get(), &params, &worker), "create a worker");
  worker_.reset(worker);

  set_handler(packet_message, [](void* self, const void* header, size_t header_bytes, void* data,
                                 size_t bytes, const ucp_am_recv_param_t* param) {
    auto& endpoints = *static_cast<PeerEndpoints*>(self);
    if (!endpoints.read_header(header, header_bytes)) return UCS_OK;
    return endpoints.on_packet({static_cast<std::byte*>(data), bytes}, is_rendezvous(param));
  });
  set_handler(bulk_message, [](void* self, const void* header, size_t header_bytes, void* data, size_t bytes,
                               const ucp_am_recv_param_t* param) {
    auto& endpoints = *static_cast<PeerEndpoints*>(self);
    const std::optional<ActiveMessageHeader> am_header = endpoints.read_header(header, header_bytes);
    return am_header ? endpoints.on_offer(*am_header, data, bytes, is_rendezvous(param)) : UCS_ERR_CANCELED;
  });
}

PeerEndpoints::~PeerEndpoints() {
  is_closing_ = true;
  const ucp_request_param_t force_close{.op_attr_mask = UCP_OP_ATTR_FIELD_FLAGS,
                                        .flags = UCP_EP_CLOSE_FLAG_FORCE};
  for (ucp_ep_h endpoint : {packet_endpoint_, bulk_endpoint_}) {
    if (endpoint == nullptr) continue;
    ucs_status_ptr_t request = ucp_ep_close_nbx(endpoint, &force_close);
    if (UCS_PTR_IS_PTR(request)) ucp_request_free(request);
  }
  for (const auto& [transfer, offer] : offers_) ucp_am_data_release(worker_.get(), offer);
  // This cancels the operations. Any that remain free their memory only after the UCX worker is destroyed.
  for (int round = 0; round < 1000 && ucp_worker_progress(worker_.get()) > 0;) ++round;
}

void PeerEndpoints::set_handler(unsigned message_id, ucp_am_recv_callback_t callback) {
  const ucp_am_handler_param_t handler{.field_mask = UCP_AM_HANDLER_PARAM_FIELD_ID |
                                                     UCP_AM_HANDLER_PARAM_FIELD_CB |
                                                     UCP_AM_HANDLER_PARAM_FIELD_ARG,
                                       .id = message_id,
                                       .cb = callback,
                                       .arg = this};
  check(ucp_worker_set_am_recv_handler(worker_.get(), &handler), "set a message handler");
}

link::Bytes PeerEndpoints::ucx_address() const {
  ucp_worker_attr_t attributes{
      .field_mask = UCP_WORKER_ATTR_FIELD_ADDRESS | UCP_WORKER_ATTR_FIELD_ADDRESS_FLAGS,
      .address_flags = context_.scope().is_same_host ? 0U : uint32_t{UCP_WORKER_ADDRESS_FLAG_NET_ONLY}};
  check(ucp_worker_query(worker_.get(), &attributes), "get a worker's address");
  link::Bytes ucx_address;
  link::append(ucx_address, token_);
  link::append_bytes(ucx_address,
                     {reinterpret_cast<const std::byte*>(attributes.address), attributes.address_length});
  ucp_worker_release_address(worker_.get(), attributes.address);
  return ucx_address;
}

void PeerEndpoints::connect(link::ByteView peer_address) {
  link::ByteReader reader(peer_address);
  peer_token_ = reader.read<uint64_t>();
  if (reader.empty()) throw Error::invalid("its UCX address is empty");
  const auto* const address = reinterpret_cast<const ucp_address_t*>(&peer_address[sizeof peer_token_]);
  // UCX pairs the endpoints of two workers in the order that they were made.
  packet_endpoint_ = make_endpoint(address);
  bulk_endpoint_ = make_endpoint(address);
}

ucp_ep_h PeerEndpoints::make_endpoint(const ucp_address_t* address) {
  const auto on_failure = [](void* self, ucp_ep_h, ucs_status_t status) {
    static_cast<PeerEndpoints*>(self)->fail(status);
  };
  const ucp_ep_params_t params{.field_mask = UCP_EP_PARAM_FIELD_REMOTE_ADDRESS |
                                             UCP_EP_PARAM_FIELD_ERR_HANDLING_MODE |
                                             UCP_EP_PARAM_FIELD_ERR_HANDLER,
                               .address = address,
                               .err_mode = UCP_ERR_HANDLING_MODE_PEER,
                               .err_handler = {on_failure, this}};
  ucp_ep_h endpoint = nullptr;
  check(ucp_ep_create(worker_.get(), &params, &endpoint), "reach it from " + context_.scope().interface);
  return endpoint;
}

std::string PeerEndpoints::medium() const {
  // The first lane is the one for active messages.
  ucp_transport_entry_t lane{};
  ucp_ep_attr_t attributes{.field_mask = UCP_EP_ATTR_FIELD_TRANSPORTS, .transports = {&lane, 1, sizeof lane}};
  check(ucp_ep_query(packet_endpoint_, &attributes), "name a link's transport");
  if (lane.transport_name == nullptr) return "unknown";
  const std::string_view transport = lane.transport_name;
  if (transport == "posix" || transport == "sysv") return fmt::format("shared memory ({})", transport);
  return fmt::format("{} ({})", transport == "tcp" ? "tcp" : "rdma", lane.device_name);
}

bool PeerEndpoints::carries_device_memory() const {
  // Over TCP, UCX would copy through host memory as the caller does, but on the thread that all links share.
  return context_.has_cuda() && !medium().starts_with("tcp");
}

int PeerEndpoints::descriptor() const {
  int descriptor = -1;
  check(ucp_worker_get_efd(worker_.get(), &descriptor), "get a worker's descriptor");
  return descriptor;
}

PeerEndpoints::Progress PeerEndpoints::progress() {
  const bool has_worked = ucp_worker_progress(worker_.get()) > 0 || !finished_.empty();
  report();
  if (has_worked) return Progress::busy;

  const ucs_status_t status = ucp_worker_arm(worker_.get());
  if (status == UCS_ERR_BUSY) return Progress::stalled;
  check(status, "wait for it");
  return Progress::idle;
}

void PeerEndpoints::report() {
  for (; !finished_.empty(); finished_.pop_front()) {
    const Operation& operation = finished_.front();
    (events_.*operation.report)(id_, operation.am_header.transfer);
  }
  if (failure_ != UCS_OK) {
    throw Error::unavailable(fmt::format("the connection failed: {}", ucs_status_string(failure_)));
  }
}

std::optional<PeerEndpoints::ActiveMessageHeader> PeerEndpoints::read_header(const void* header,
                                                                             size_t bytes) const {
  if (is_closing_ || bytes != sizeof(ActiveMessageHeader)) return std::nullopt;
  const auto am_header =
      link::ByteReader({static_cast<const std::byte*>(header), bytes}).read<ActiveMessageHeader>();
  return am_header.token == token_ ? std::optional(am_header) : std::nullopt;
}

ucs_status_t PeerEndpoints::on_packet(link::ByteView packet, bool is_rendezvous) {
  if (is_rendezvous) {
    fail(UCS_ERR_INVALID_PARAM);
    return UCS_ERR_CANCELED;
  }
  if (reinterpret_cast<uintptr_t>(packet.data()) % link::word_bytes != 0) {
    aligned_.assign(packet.begin(), packet.end());
    packet = aligned_;
  }
  events_.on_packet(id_, packet);
  return UCS_OK;
}

ucs_status_t PeerEndpoints::on_offer(const ActiveMessageHeader& am_header, void* descriptor, size_t bytes,
                                     bool is_rendezvous) {
  if (!is_rendezvous || !offers_.emplace(am_header.transfer, descriptor).second) {
    fail(UCS_ERR_INVALID_PARAM);
    return UCS_OK;
  }
  events_.on_bulk_offered(id_, am_header.transfer, bytes, am_header.receive_buffer);
  return UCS_INPROGRESS;
}

void PeerEndpoints::send(link::Bytes packet) {
  // Only eager messages keep their order.
  transmit(packet_endpoint_, packet_message, UCP_AM_SEND_FLAG_EAGER, {{peer_token_}, std::move(packet)});
}

void PeerEndpoints::offer_bulk(link::TransferId transfer, Bulk bulk) {
  const ActiveMessageHeader am_header{peer_token_, transfer, bulk.receive_buffer()};
  transmit(bulk_endpoint_, bulk_message, UCP_AM_SEND_FLAG_RNDV,
           {am_header, {}, std::move(bulk), &link::LinkDriverEvents::on_bulk_sent});
}

void PeerEndpoints::receive_bulk(link::TransferId transfer, Bulk into) {
  void* const offer = offers_.extract(transfer).mapped();
  Operation& operation =
      begin({{.transfer = transfer}, {}, std::move(into), &link::LinkDriverEvents::on_bulk_received});
  ucp_request_param_t params = parameters_of(operation);
  params.cb.recv_am = [](void* request, ucs_status_t status, size_t, void* finished) {
    ucp_request_free(request);
    finish(finished, status);
  };
  const std::span<std::byte> bytes = operation.bulk.addresses();
  finish_if_complete(operation,
                     ucp_am_recv_data_nbx(worker_.get(), offer, bytes.data(), bytes.size(), &params));
}

void PeerEndpoints::transmit(ucp_ep_h endpoint, unsigned message_id, uint32_t flags, Operation wanted) {
  Operation& operation = begin(std::move(wanted));
  ucp_request_param_t params = parameters_of(operation);
  params.op_attr_mask |= UCP_OP_ATTR_FIELD_FLAGS;
  params.flags = flags;
  params.cb.send = [](void* request, ucs_status_t status, void* finished) {
    ucp_request_free(request);
    finish(finished, status);
  };
  const link::ByteView bytes = operation.bulk ? operation.bulk.addresses() : link::ByteView(operation.packet);
  finish_if_complete(operation,
                     ucp_am_send_nbx(endpoint, message_id, &operation.am_header, sizeof(ActiveMessageHeader),
                                     bytes.data(), bytes.size(), &params));
}

PeerEndpoints::Operation& PeerEndpoints::begin(Operation operation) {
  const auto position = in_flight_.insert(in_flight_.end(), std::move(operation));
  position->endpoints = this;
  position->position = position;
  return *position;
}

ucp_request_param_t PeerEndpoints::parameters_of(Operation& operation) const {
  ucp_request_param_t params{
      .op_attr_mask =
          UCP_OP_ATTR_FIELD_CALLBACK | UCP_OP_ATTR_FIELD_USER_DATA | UCP_OP_ATTR_FIELD_MEMORY_TYPE,
      .user_data = &operation,
      .memory_type = operation.bulk.is_on_device() ? UCS_MEMORY_TYPE_CUDA : UCS_MEMORY_TYPE_HOST,
      .memh = context_.registration_of(operation.bulk)};
  if (params.memh != nullptr) params.op_attr_mask |= UCP_OP_ATTR_FIELD_MEMH;
  return params;
}

void PeerEndpoints::finish_if_complete(Operation& operation, ucs_status_ptr_t request) {
  if (!UCS_PTR_IS_PTR(request)) finish(&operation, UCS_PTR_STATUS(request));
}

void PeerEndpoints::finish(void* finished, ucs_status_t status) {
  const auto& operation = *static_cast<Operation*>(finished);
  PeerEndpoints& endpoints = *operation.endpoints;
  endpoints.fail(status);
  if (status == UCS_OK && operation.report != nullptr) {
    endpoints.finished_.splice(endpoints.finished_.end(), endpoints.in_flight_, operation.position);
  } else {
    endpoints.in_flight_.erase(operation.position);
  }
}

void PeerEndpoints::fail(ucs_status_t status) {
  if (failure_ == UCS_OK) failure_ = status;
}

}  // namespace reprise::ucx
