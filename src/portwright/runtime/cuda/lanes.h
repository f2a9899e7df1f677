// Which lane a shuffle reads from.
#pragma once

namespace pw {

enum class Shuffle { index, up, down, butterfly };

// A warp is cut into segments of `width` lanes. A source outside the caller's segment gives the caller's own lane,
// except that an index wraps round and a butterfly may reach an earlier segment. Only five bits of `operand` count.
constexpr int shuffle_source(Shuffle kind, int lane, unsigned operand, int width) {
  int first = lane & ~(width - 1), last = first + width - 1, step = operand & 31;
  switch (kind) {
    case Shuffle::index: return first | (step & (width - 1));
    case Shuffle::up: return lane - step >= first ? lane - step : lane;
    case Shuffle::down: return lane + step <= last ? lane + step : lane;
    default: return (lane ^ step) <= last ? lane ^ step : lane;
  }
}

}  // namespace pw
