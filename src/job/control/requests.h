#pragma once

#include <string_view>

#include "job/control/control_socket.h"

// What a running job can be asked; see ask_running_job().
namespace millrace::control {

// Answers with the name, in the scratch folder, of a copy of the committed state, which the caller
// removes.
constexpr std::string_view kSnapshot = "snapshot";
// Answers with a packed LiveStatus.
constexpr std::string_view kStatus = "status";
// Answers once all that the sources hold now is delivered.
constexpr std::string_view kCatchUp = "catch up";
// The same, with the databases' tables read again first.
constexpr std::string_view kResnapshot = "resnapshot";
// These three take WatchedIds (see WriteWatch). The second answers with a '0' or a '1' for each id;
// the third sends again the documents of those that would get a '0'.
constexpr std::string_view kWatchWrites = "watch writes";
constexpr std::string_view kWhichWereWritten = "which were written";
constexpr std::string_view kRepair = "repair";
constexpr std::string_view kReplayDeadLetters = "replay dead letters";
constexpr std::string_view kDropDeadLetters = "drop dead letters";

}  // namespace millrace::control
