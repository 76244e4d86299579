#include "core/codecs/lz4s_wide.h"

#include <algorithm>
#include <array>
#ifdef __x86_64__
#include <immintrin.h>
#endif

namespace bvpfs {
namespace {

// Reads everything before it writes anything, so the two sides may overlap.
template <size_t kSize>
void move_bytes(uint8_t* to, const uint8_t* from) {
  using Lane = uint8_t __attribute__((vector_size(16)));
  const Lane low = load<Lane>(from);
  if constexpr (kSize == 32) store(to + 16, load<Lane>(from + 16));
  store(to, low);
}

// Multiplying by kRepeat[n] repeats the low n bytes of a word across it.
constexpr std::array<uint64_t, 9> kRepeat = [] {
  std::array<uint64_t, 9> table{};
  for (size_t period = 1; period <= 8; ++period) {
    for (size_t byte = 0; byte < 8; byte += period) table[period] |= uint64_t{1} << (8 * byte);
  }
  return table;
}();

// Each copy may touch up to kWidth bytes past its end.
struct BaselineCopies {
  static constexpr size_t kWidth = 32;

  static void block(uint8_t* to, const uint8_t* from) { move_bytes<kWidth>(to, from); }
  static bool is_short(size_t offset, size_t length) { return length <= std::min(offset, kWidth); }
  static void short_match(uint8_t* to, size_t offset) { block(to, to - offset); }

  // For an offset below kWidth. Every store is made from the bytes before the match, so none waits for
  // another.
  static void repeat(uint8_t* to, size_t offset, const uint8_t* end) {
    if (offset > 8) {
      uint8_t period[kWidth];
      block(period, to - offset);
      for (; to < end; to += offset) block(to, period);
      return;
    }
    const uint64_t word =
        (load<uint64_t>(to - offset) & (~uint64_t{0} >> (64 - 8 * offset))) * kRepeat[offset];
    if ((offset & (offset - 1)) == 0) {
      for (; to < end; to += kWidth) store(to, std::array{word, word, word, word});
    } else {
      for (const size_t stride = offset == 3 ? 6 : offset; to < end; to += stride) store(to, word);
    }
  }
};

#ifdef __x86_64__
#define BVPFS_AVX512 gnu::target("avx512f,avx512bw,avx512vbmi,prfchw")

// kPeriodic[n][i] is i % n.
alignas(64) constexpr auto kPeriodic = [] {
  std::array<std::array<uint8_t, 64>, 65> table{};
  for (size_t period = 1; period <= 64; ++period) {
    for (size_t byte = 0; byte < 64; ++byte) table[period][byte] = byte % period;
  }
  return table;
}();

// One byte permutation makes any match of up to 64 bytes, overlapping or not, and so saves the branch that is
// hardest to predict.
struct Avx512Copies {
  static constexpr size_t kWidth = 64;

  [[BVPFS_AVX512]] static void block(uint8_t* to, const uint8_t* from) {
    _mm512_storeu_si512(to, _mm512_loadu_si512(from));
  }
  static bool is_short(size_t, size_t length) { return length <= kWidth; }
  [[BVPFS_AVX512]] static void short_match(uint8_t* to, size_t offset) {
    _mm512_storeu_si512(to, pattern(to, offset));
  }

  [[BVPFS_AVX512]] static void repeat(uint8_t* to, size_t offset, const uint8_t* end) {
    const __m512i bytes = pattern(to, offset);
    for (const size_t stride = kWidth - kPeriodic[offset][kWidth - offset]; to < end; to += stride)
      _mm512_storeu_si512(to, bytes);
  }

  [[BVPFS_AVX512]] static __m512i pattern(const uint8_t* to, size_t offset) {
    const __m512i order = _mm512_load_si512(&kPeriodic[std::min(offset, kWidth)]);
    return _mm512_maskz_permutexvar_epi8(~__mmask64{0}, order, _mm512_loadu_si512(to - offset));
  }
};
#endif

// Adds length bytes to `length`. False if they reach `limit`.
inline bool extend(const uint8_t*& in, const uint8_t* limit, size_t& length) {
  while (in < limit) {
    const uint8_t byte = *in++;
    length += byte;
    if (byte != 255) return true;
  }
  return false;
}

template <class Copies>
[[gnu::always_inline]] inline void decode_sequences(Bytes& data, MutableBytes out, size_t& position,
                                                    size_t stop) {
  constexpr size_t kWidth = Copies::kWidth;
  // Room for a sequence that has no length bytes, and for what its copies touch past its end.
  constexpr size_t kInMargin = std::max<size_t>(kWidth, 32);
  constexpr size_t kOutMargin = 16 + kWidth;
  if (data.size() <= kInMargin || out.size() <= kOutMargin) return;
  const uint8_t* const in_limit = data.data() + data.size() - kInMargin;
  uint8_t* const start = out.data();
  uint8_t* const out_limit = start + out.size() - kOutMargin;
  uint8_t* const out_stop = std::min(out_limit, start + stop);
  const uint8_t* sequence = data.data();
  uint8_t* done = start + position;

  while (sequence < in_limit && done < out_stop) {
    __builtin_prefetch(done + 1024, 1);  // the output was last read on another core
    const uint8_t* in = sequence + 1;
    size_t literals = *sequence >> 4;
    size_t match = *sequence & 15;
    if (literals < 15) {
      move_bytes<16>(done, in);
    } else {
      if (!extend(in, in_limit, literals)) break;
      if (static_cast<ptrdiff_t>(literals) > std::min(in_limit - in, out_limit - done)) break;
      for (size_t copied = 0; copied < literals; copied += kWidth) Copies::block(done + copied, in + copied);
    }
    uint8_t* const to = done + literals;
    const size_t offset = load<uint16_t>(in + literals);
    in += literals + 2;
    if (offset - 1 >= static_cast<size_t>(to - start) || match == 0) [[unlikely]]
      break;

    // Without the 4 added, a first length byte is too common and too erratic to branch on.
    const bool has_length_byte = match == 15;
    match += *in & -static_cast<size_t>(has_length_byte);
    in += has_length_byte;
    if (Copies::is_short(offset, match)) [[likely]] {
      Copies::short_match(to, offset);
    } else {
      if (match == 15 + 255 && !extend(in, in_limit, match)) break;
      if (static_cast<ptrdiff_t>(match) > out_limit - to) break;
      if (offset < kWidth) {
        Copies::repeat(to, offset, to + match);
      } else {
        for (size_t copied = 0; copied < match; copied += kWidth)
          Copies::block(to + copied, to + copied - offset);
      }
    }
    sequence = in;
    done = to + match;
  }
  data = data.subspan(sequence - data.data());
  position = done - start;
}

#ifdef __x86_64__
// Clang 14 would flatten this into a caller that has no AVX-512, and get wrong bytes.
[[BVPFS_AVX512, gnu::flatten, gnu::noinline]] void decode_with_avx512(Bytes& data, MutableBytes out,
                                                                      size_t& position, size_t stop) {
  decode_sequences<Avx512Copies>(data, out, position, stop);
}
#endif

}  // namespace

// The baseline needs less room, so it also takes over near the ends.
[[gnu::flatten]] void decode_wide(Bytes& data, MutableBytes out, size_t& position, size_t stop,
                                  [[maybe_unused]] Instructions instructions) {
#ifdef __x86_64__
  if (instructions == Instructions::widest && __builtin_cpu_supports("avx512vbmi"))
    decode_with_avx512(data, out, position, stop);
#endif
  decode_sequences<BaselineCopies>(data, out, position, stop);
}

}  // namespace bvpfs
