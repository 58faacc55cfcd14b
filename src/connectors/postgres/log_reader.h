#pragma once

#include <string>

#include "connectors/postgres/change_decoder.h"
#include "connectors/postgres/connection.h"
#include "connectors/postgres/position.h"

namespace millrace::postgres {

// A replication connection that streams the changes of a slot.
class LogReader {
 public:
  // Starts with the transactions that commit at or after `start`.
  LogReader(const ServerOptions& server, const StopSignal& stop, const Memory& memory, Lsn start,
            ChangeDecoder decoder);

  // Appends events until the input pauses or `out` is full, ending between transactions if it can.
  // With nothing to append, it waits for `timeout`, or until position() reaches `awaited` if that
  // is not 0.
  void read(EventList& out, std::chrono::milliseconds timeout, Lsn awaited);

  // Every transaction that committed before this has been read whole.
  Lsn position() const { return position_; }
  ChangeDecoder& decoder() { return decoder_; }

  // Whether the server has asked for news since the last call. It will not shut down until all
  // that it sent is confirmed.
  bool take_urgency() { return std::exchange(urgent_, false); }

  // The age of the latest change, or 0 if the server has had none to send since.
  std::chrono::milliseconds delay() const;

  // Lets the server discard the log before `lsn`.
  void confirm(Lsn lsn);
  // Tells the server that we are alive and has it say the same, if that is due.
  void keep_alive();

 private:
  void handle(std::string_view frame, EventList& out, BacklogPacer& pacer);
  void send_status(bool ask_for_reply);

  Connection connection_;
  ChangeDecoder decoder_;
  Lsn position_;
  Lsn confirmed_ = 0;
  bool urgent_ = false;
  bool idle_ = true;
  Clock::duration status_interval_{};
  Clock::time_point next_status_;
};

}  // namespace millrace::postgres
