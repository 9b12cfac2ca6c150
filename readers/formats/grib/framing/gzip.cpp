#include "readers/formats/grib/framing/gzip.hpp"

#include <isa-l/igzip_lib.h>

#include <algorithm>
#include <array>

#include "core/threads/interruption.hpp"
#include "readers/codecs/coding.hpp"

namespace gridstream::grib {
namespace {

bool is_padding(std::uint8_t byte) { return byte == 0 || byte == ' ' || byte == '\n'; }

}  // namespace

struct GzipStream::State {
  inflate_state inflater;
  std::array<std::byte, 96 * kKiB> packed;
  std::array<std::byte, 64 * kKiB> skipped;
};

GzipStream::GzipStream(Index packed_bytes, ReadPacked read)
    : packed_bytes_(packed_bytes), read_(std::move(read)), state_(std::make_unique<State>()) {
  isal_inflate_init(&state_->inflater);
  state_->inflater.crc_flag = ISAL_GZIP;
}

GzipStream::~GzipStream() = default;

Index GzipStream::read(Index offset, std::span<std::byte> out) {
  while (position_ < offset) {
    Interruptible::poll();
    const std::span<std::byte> room = state_->skipped;
    if (inflate(room.first(std::min(offset - position_, std::ssize(room)))) == 0) return 0;
  }
  return inflate(out);
}

/// False at the end of the file.
bool GzipStream::refill() {
  inflate_state& inflater = state_->inflater;
  if (inflater.avail_in > 0) return true;
  const Index count = std::min(packed_bytes_ - packed_position_, std::ssize(state_->packed));
  if (count == 0) return false;
  read_(packed_position_, std::span{state_->packed}.first(count));
  packed_position_ += count;
  inflater.next_in = reinterpret_cast<std::uint8_t*>(state_->packed.data());
  inflater.avail_in = static_cast<std::uint32_t>(count);
  return true;
}

Index GzipStream::inflate(std::span<std::byte> out) {
  inflate_state& inflater = state_->inflater;
  Index done = 0;
  while (done < std::ssize(out)) {
    const bool has_input = refill();
    if (inflater.block_state == ISAL_BLOCK_FINISH) {
      // Zeros or blanks may pad the file, and files that were joined have a member each.
      for (; inflater.avail_in > 0 && is_padding(*inflater.next_in); --inflater.avail_in) ++inflater.next_in;
      if (!has_input) break;
      if (inflater.avail_in == 0) continue;
      isal_inflate_reset(&inflater);
      inflater.crc_flag = ISAL_GZIP;
    }
    const Index room = std::min(std::ssize(out) - done, kGiB);
    inflater.next_out = reinterpret_cast<std::uint8_t*>(out.data() + done);
    inflater.avail_out = static_cast<std::uint32_t>(room);
    if (isal_inflate(&inflater) != ISAL_DECOMP_OK) throw DamagedBytes{"the gzip around it is corrupt"};
    const Index made = room - inflater.avail_out;
    if (made == 0 && !has_input && inflater.block_state != ISAL_BLOCK_FINISH)
      throw DamagedBytes{"the gzip around it is truncated"};
    done += made;
  }
  position_ += done;
  return done;
}

}  // namespace gridstream::grib
