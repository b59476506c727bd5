#include "actors/worker/block_trader.hpp"

#include <utility>

#include "schema/job_wire.hpp"
#include "schema/log.hpp"

namespace reprise {

void BlockTrader::import_blocks(const Address& source, const Flow& flow, std::span<const BlockKey> keys,
                                ImportHandler done) {
  auto blocks = std::make_unique<BlockImport>(pool(), keys, engine().info().page_bytes);
  fetch_next(imports_.insert(imports_.end(), {source, flow, std::move(done), std::move(blocks)}));
}

void BlockTrader::fetch_next(ImportHandle transfer) {
  const std::span<const BlockKey> run = transfer->blocks->next_run();
  if (run.empty()) return finish(transfer);
  Message fetch = Message::of<wire::Fetch>([&](auto out) {
    out.setFormat(std::to_underlying(engine().info().format));
    wire::write(out.initKeys(run.size()), run);
  });
  fetch.flow = transfer->flow;
  request<wire::Blocks>(transfer->source, std::move(fetch), limits::block_fetch_wait,
                        [this, transfer](const Result<wire::Blocks::Reader>& blocks) {
                          if (blocks) return store(transfer, *blocks);
                          log::warn("{} will compute what it could not fetch: {}", name(),
                                    blocks.error().what());
                          finish(transfer);
                        });
}

void BlockTrader::store(ImportHandle transfer, wire::Blocks::Reader blocks) {
  const Bulk& bulk = message().bulk;
  const std::vector<Page> pages =
      transfer->blocks->accept(bulk.bytes(), wire::read_list(blocks.getChecksums(), std::identity()));
  if (pages.empty()) return finish(transfer);
  const auto sound = bulk.bytes().first(pages.size() * engine().info().page_bytes);
  engine().write_pages(end_to_end(pages, sound), [this, transfer, bulk, door = door()] {
    door.post([this, transfer] {
      transfer->blocks->commit();
      fetch_next(transfer);
    });
  });
}

void BlockTrader::finish(ImportHandle transfer) {
  const ImportHandler done = std::move(transfer->done);
  const size_t blocks = transfer->blocks->imported_blocks();
  imports_.erase(transfer);
  done(blocks);
  on_pool_changed();
}

void BlockTrader::on_fetch(wire::Fetch::Reader fetch) {
  const size_t page_bytes = engine().info().page_bytes;
  if (FormatId{fetch.getFormat()} != engine().info().format) {
    throw Error::invalid("the source has other weights, or another KV layout or instruction set");
  }
  const std::vector<BlockKey> keys = wire::read(fetch.getKeys());
  const std::vector<Page> pages = pool().match(keys);
  if (pages.empty()) return reply(Message::of<wire::Blocks>());

  const Bulk bulk = allocate_bulk(pages.size() * page_bytes);
  pool().pin(pages);
  const auto answer = [this, question = message(), keys, pages, bulk, page_bytes] {
    Message blocks = Message::of<wire::Blocks>([&](auto out) {
      auto checksums = out.initChecksums(pages.size());
      for (unsigned block = 0; block < pages.size(); ++block) {
        checksums.set(block,
                      block_checksum(keys[block], bulk.bytes().subspan(block * page_bytes, page_bytes)));
      }
    });
    blocks.bulk = bulk;
    reply(question, std::move(blocks));
    pool().release(pages);
    on_pool_changed();
  };
  engine().read_pages(end_to_end(pages, bulk.bytes()), [answer, door = door()] { door.post(answer); });
}

}  // namespace reprise
