// Users keep files like these samples, and run nodes that send them. If a test here fails, fix the code and
// never the sample.

#include <gmock/gmock.h>
#include <openssl/hmac.h>

#include "actors/runtime/message.hpp"
#include "apps/node/cluster_spec.hpp"
#include "apps/sim/fleet_spec.hpp"
#include "apps/workload/traces.hpp"
#include "schema/job_wire.hpp"
#include "tests/formats/hex.hpp"
#include "tests/formats/null_link_driver.hpp"
#include "transport/link/bytes.hpp"
#include "transport/link/handshake.hpp"
#include "transport/link/link.hpp"

namespace reprise {
namespace {

using testing::ElementsAre;

const std::filesystem::path formats = "tests/formats";

link::Bytes bytes_in(const std::filesystem::path& file) {
  const std::string text = read_hex_file(formats / file);
  return std::as_bytes(std::span(text)) | std::ranges::to<link::Bytes>();
}

TEST(Formats, AHelloAndItsProofOpenALink) {
  const TransportOptions self{{NodeId{0x1111}, "a", "a.example:7401"}, "sixteen or more bytes"};
  link::Handshake listener(link::Handshake::Role::listener, self);
  const link::Bytes hello = bytes_in("link-4/hello.hex");
  const link::Bytes answer = listener.receive(hello).reply.value();
  EXPECT_EQ(listener.peer().name, "b");
  EXPECT_EQ(listener.peer().address, "b.example:7402");

  link::Bytes signed_part{std::byte{0}};
  link::append_bytes(signed_part, hello);
  link::append_bytes(signed_part, answer);
  std::array<unsigned char, 33> proof{1};
  HMAC(EVP_sha256(), self.secret.data(), static_cast<int>(self.secret.size()),
       reinterpret_cast<const unsigned char*>(signed_part.data()), signed_part.size(), &proof[1], nullptr);
  EXPECT_EQ(listener.receive(std::as_bytes(std::span(proof))).outcome,
            link::Handshake::Outcome::ours_to_decide);
}

TEST(Formats, APacketGivesItsFrames) {
  const auto pool = std::make_shared<BulkPool>(4096);
  NullLinkDriver wire;
  std::vector<Frame> frames;
  link::Link link(wire, {}, *pool, [&](Frame frame) { frames.push_back(std::move(frame)); });
  link.on_bulk_offered(link::TransferId{1}, 100);
  link.flush();
  link.on_bulk_received(link::TransferId{1});
  const link::Bytes packet = bytes_in("link-4/packet.hex");
  link.on_packet(packet);

  ASSERT_EQ(frames.size(), 2);
  EXPECT_EQ(frames[0].lane, Lane::stream);
  EXPECT_EQ(frames[0].flow, (Flow{0x11, CallClass::agent, 0x22}));
  EXPECT_EQ(frames[0].flow.weights.tenant, 3);
  EXPECT_THAT(frames[0].envelope, ElementsAre(5, 6, capnp::typeId<wire::Credit>(), 7, 8));
  EXPECT_EQ(Message::parse(frames[0].envelope[2], frames[0].body).as<wire::Credit>().getTokens(), 64);
  EXPECT_EQ(frames[1].lane, Lane::control);
  EXPECT_EQ(frames[1].bulk.size(), 100);
}

TEST(Formats, ARecordedTraceGivesItsConversations) {
  const workload::Workload traffic = workload::read_trace(formats / "traces/recorded.jsonl");
  ASSERT_EQ(traffic.scripts.size(), 2);
  const workload::Turn& second = traffic.scripts[0].turns.at(1);
  EXPECT_EQ(second.pause, Seconds(4));
  EXPECT_EQ(second.prompt_tokens, 200);
  EXPECT_EQ(second.reply_tokens, 40);
  EXPECT_EQ(traffic.prompts.length(second.prompt), 4);
  EXPECT_EQ(traffic.scripts[1].start, Seconds(1.5));
  EXPECT_EQ(traffic.scripts[1].turns.at(0).call_class, CallClass::batch);
}

TEST(Formats, AnAgentsTraceGivesItsSubAgents) {
  const workload::Workload traffic = workload::read_trace(formats / "traces/agent.json");
  const std::vector<workload::Turn>& turns = traffic.scripts.at(0).turns;
  ASSERT_EQ(turns.size(), 2);
  EXPECT_FALSE(turns[0].ends_task);
  EXPECT_EQ(turns[1].sub_agents.at(0).turns.at(0).prompt_tokens, 64);
  EXPECT_EQ(turns[1].pause, Seconds(2));
}

TEST(Formats, AClusterFileGivesItsNodes) {
  const ClusterSpec cluster = ClusterSpec::load(formats / "settings/cluster.toml");
  EXPECT_EQ(cluster.shard_copies, 2);
  EXPECT_EQ(cluster.node("front").actors.size(), 4);
  const auto& shard = std::get<ShardSpec>(cluster.node("front").actors.at(2).details);
  EXPECT_EQ(shard.ram_bytes, uint64_t{2} << 30);
  EXPECT_EQ(shard.disk_bytes, 20'000'000'000);
  const auto& worker = std::get<WorkerSpec>(cluster.node("a").actors.at(0).details);
  EXPECT_EQ(worker.model, "HuggingFaceTB/SmolLM2-135M-Instruct");
  EXPECT_EQ(worker.kv_tokens, 16'384);
  EXPECT_EQ(worker.role, WorkerRole::decode);
  EXPECT_EQ(cluster.tenants.load().named("support").weights.tenant, 4);
}

TEST(Formats, ATenantsFileGivesItsKeysAndTerms) {
  const TenantTable table = parse_tenants(read_file(formats / "settings/tenants.toml"), "tenants.toml",
                                          [](const auto&) { return std::string("0123456789abcdef0123\n"); });
  EXPECT_THAT(table.keys.find("test"), testing::Pointee(std::string("crawler")));
  EXPECT_THAT(table.keys.find("0123456789abcdef0123"), testing::Pointee(std::string("support")));
  EXPECT_EQ(table.named("crawler").quota.tokens_per_minute, 2'000'000);
  EXPECT_TRUE(table.trusts("10.1.2.3"));
  // Blocks on disk are keyed under a tenant's scope, and claimed under its id.
  EXPECT_EQ(table.named("support").cache_scope, "tenant:support");
  EXPECT_EQ(table.named("support").id, 0xeeb5387aeee28689);
}

TEST(Formats, AFleetFileGivesItsFleet) {
  const auto fleet =
      sim::FleetSpec::read(Settings::parse(read_file(formats / "settings/fleet.toml"), "fleet.toml"));
  EXPECT_EQ(fleet.workers, 4);
  EXPECT_EQ(fleet.min_workers, 1);
  EXPECT_EQ(fleet.least_step_ms, 9.5);
}

}  // namespace
}  // namespace reprise
