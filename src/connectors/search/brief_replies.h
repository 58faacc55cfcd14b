#pragma once

#include <algorithm>
#include <cstddef>

namespace millrace::search {

// When to ask only whether any action of a request failed, which spares the server about 4% of its
// work. If one did, the whole request is sent again for each action's status. So that pays only
// while failures are rare.
class BriefReplies {
 public:
  bool pay_off(std::size_t actions) const { return actions >= kActionsMin && credit_ > 0; }

  // Of any request whose actions the server has answered.
  void note(bool any_failed) {
    credit_ = any_failed ? -kSuccessesAfterFailure : std::min(credit_ + 1, 1);
  }

 private:
  static constexpr std::size_t kActionsMin = 1024;
  static constexpr int kSuccessesAfterFailure = 100;

  int credit_ = 0;
};

}  // namespace millrace::search
