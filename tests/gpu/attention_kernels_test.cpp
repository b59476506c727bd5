#include <gmock/gmock.h>

#include <cmath>
#include <numbers>
#include <numeric>
#include <random>

#include "gpu/cpu/kernels.hpp"
#include "gpu/cpu/memory.hpp"
#include "tests/gpu/each_kernels.hpp"

namespace reprise::cpu {
namespace {

using Head = std::vector<float>;

/// One range of one head.
class StoredHead {
 public:
  StoredHead(const Kernels& kernels, const HeadLayout& layout)
      : kernels_(kernels),
        pool_(pages_.size() * layout.bytes()),
        kv_{layout, pool_.as<std::byte>(), layout.bytes(), pages_} {
    for (uint32_t block = 0; block < pages_.size(); ++block) pages_[block] = Page{block};
  }

  void store(uint32_t position, const Head& key, const Head& value, const Head& query) {
    kernels_.store_kv({key.data(), value.data(), query}, kv_, position);
  }

  /// The highest score among some positions, and the output.
  std::pair<double, Head> attend(const Head& head, uint32_t first, uint32_t last) const {
    Query query{.first_position = first, .position = last};
    PartialAttention result{};
    kernels_.pack_query(head.data(), kv_.layout, 1, query);
    kernels_.attend({&query, 1}, kv_, 0, &result);
    Head output(head.size());
    kernels_.finish_attention(result, kv_.layout, output.data());
    return {result.peak * std::numbers::ln2, output};
  }

 private:
  const Kernels& kernels_;
  std::array<Page, range_tokens / panel_columns> pages_{};
  Memory pool_;
  HeadKv kv_;
};

class AttentionKernelsTest : public testing::TestWithParam<const Kernels*> {
 protected:
  Head random_head(size_t size) {
    Head head(size);
    for (float& number : head) number = normal_(random_);
    return head;
  }

  /// The root-mean-square error of 8-bit scores for one query. Each key has `outlier` added to a channel.
  double score_error(const Head& query, const Head& query_when_stored, float outlier) {
    StoredHead stored(kernels, {query.size(), 8});
    double squares = 0;
    for (uint32_t position = 0; position < range_tokens; ++position) {
      Head key = random_head(query.size());
      key[3] += outlier;
      stored.store(position, key, key, query_when_stored);
      const double exact = std::inner_product(key.begin(), key.end(), query.begin(), 0.0);
      squares += std::pow(stored.attend(query, position, position).first - exact, 2);
    }
    return std::sqrt(squares / range_tokens);
  }

  const Kernels& kernels = *GetParam();

 private:
  std::minstd_rand random_{1};
  std::normal_distribution<float> normal_;
};

// Even heads give the largest sums with 16 bits, and heads of one channel with 8.
TEST_P(AttentionKernelsTest, NothingOverflows) {
  Head one_channel(limits::model_head_size);
  one_channel.back() = 3;
  for (const uint32_t kv_bits : {16U, 8U}) {
    for (const Head& head : {Head(limits::model_head_size, 3), one_channel}) {
      StoredHead stored(kernels, {head.size(), kv_bits});
      const double exact = std::inner_product(head.begin(), head.end(), head.begin(), 0.0);
      for (uint32_t position = 0; position < range_tokens; ++position) {
        stored.store(position, head, head, head);
        const auto [score, output] = stored.attend(head, 0, position);
        ASSERT_NEAR(score / exact, 1, 2e-4) << kv_bits;
        ASSERT_NEAR(output.back(), 3, 0.003) << kv_bits;
      }
    }
  }
}

TEST_P(AttentionKernelsTest, AnEightBitValueOfAnySizeComesBack) {
  for (size_t size = 2; size <= limits::model_head_size; size += 2) {
    StoredHead stored(kernels, {size, 8});
    const Head zeros(size);
    const Head value = random_head(size);
    stored.store(21, zeros, value, zeros);
    ASSERT_THAT(stored.attend(zeros, 21, 21).second, testing::Pointwise(testing::FloatNear(0.07F), value))
        << size;
  }
}

// With one scale for the channels as they are, the error would be 3.2.
TEST_P(AttentionKernelsTest, AnOutlierIsSpreadOverAnEightBitKey) {
  EXPECT_LT(score_error(Head(128, 0.625F), random_head(128), 200), 0.5);
}

TEST_P(AttentionKernelsTest, AnEightBitKeyIsRoundedToSuitItsToken) {
  const Head query = random_head(128);
  EXPECT_LT(score_error(query, query, 0), 0.4 * score_error(query, random_head(128), 0));
}

}  // namespace

INSTANTIATE_TEST_SUITE_P(EachInstructionSet, AttentionKernelsTest, testing::ValuesIn(kernels_to_test()),
                         name_of_kernels);

}  // namespace reprise::cpu
