#include "connectors/postgres/backlog_pacer.h"

#include <gtest/gtest.h>

namespace millrace::postgres {
namespace {

using namespace std::chrono_literals;

// The pause once the reader has taken a burst, and then one more message.
BacklogPacer::Duration pause_after(int messages, std::size_t bytes, BacklogPacer::Duration delay) {
  BacklogPacer pacer;
  for (int message = 1; message < messages; ++message) pacer.note_message(bytes, delay);
  pacer.take_pause();
  pacer.note_message(bytes, delay);
  return pacer.take_pause();
}

TEST(BacklogPacer, NeverHoldsUpASmallTransaction) { EXPECT_EQ(pause_after(10, 100, 1min), 0ms); }

TEST(BacklogPacer, AddsLittleToTheDelayOfFreshChanges) {
  EXPECT_EQ(pause_after(1000, 100, -5ms), 1ms);
  EXPECT_EQ(pause_after(1000, 100, 24ms), 3ms);
  EXPECT_EQ(pause_after(1000, 100, 1min), 8ms);
}

TEST(BacklogPacer, PausesLessForWideRows) {
  EXPECT_EQ(pause_after(1000, 512, 1min), 2048us);
  EXPECT_EQ(pause_after(1000, 4096, 1min), 1ms);
  EXPECT_EQ(pause_after(1000, 100'000, 1min), 0ms);
}

TEST(BacklogPacer, ReadsOnAfterABurst) {
  BacklogPacer pacer;
  for (int message = 0; message < 1000; ++message) pacer.note_message(100, 1min);
  EXPECT_EQ(pacer.take_pause(), 0ms);
}

}  // namespace
}  // namespace millrace::postgres
