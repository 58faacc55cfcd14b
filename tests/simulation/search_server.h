#pragma once

#include <functional>
#include <map>
#include <memory>
#include <vector>

#include "base/http.h"
#include "queries.h"
#include "world.h"

namespace millrace::simulation {

// One line or two of a bulk request.
struct Action {
  enum class Kind { Index, Create, Update, Delete };

  Kind kind = Kind::Index;
  int id = 0;
  std::int64_t version = 0;  // External, or 0.
  std::optional<std::int64_t> if_sequence_number;
  std::optional<int> a;  // Empty if the action leaves the field out.
  std::optional<int> b;

  std::optional<Document> document() const;
};

// A bulk request, from when it is sent until the server has acted on it.
struct Exchange {
  enum class Handling { Whole, SomeItemsFail, FirstHalf };

  std::vector<Action> actions;
  std::int64_t number = 0;  // Counts up as requests are sent.
  Handling handling = Handling::Whole;
  bool late = false;  // Its sender no longer waits for it.
  milliseconds lands_at{};
  milliseconds answered_at{};
  HttpResponse response;
};

// A model of OpenSearch with one index, and of the network on the way to it.
class SearchServer {
 public:
  static constexpr int kRefusedValue = 13;

  // The one that HttpClient reaches.
  static SearchServer* current;

  HttpResponse answer(const HttpRequest& request);
  // The response is complete once the time has advanced to its `answered_at`.
  std::shared_ptr<Exchange> begin_bulk(std::string_view body);
  void abandon(Exchange& exchange);
  // Moves the clock, and acts on the requests that land meanwhile.
  void advance_to(milliseconds time);

  bool refuses(const std::optional<Document>& document) const {
    return refuses_value && document && document->a == kRefusedValue;
  }
  const std::optional<Document>& document(int id) const { return entries_[id].document; }
  // Whether a late request has changed the document, and no timely one has overwritten that.
  bool is_disturbed(int id) const { return entries_[id].disturbed; }

  bool down = false;
  int fault_percent = 0;
  bool refuses_value = false;
  bool writes_whole_documents = true;
  bool has_other_writer = false;  // Who adds a field to a document now and then.
  std::function<void(const Action&)> on_sent;
  std::function<void()> on_wait;  // What the job's other threads do meanwhile.

 private:
  struct Entry {
    std::optional<Document> document;
    std::int64_t version = 0;
    milliseconds written_at{};
    std::int64_t sequence_number = 0;
    bool has_others_field = false;
    std::int64_t request = 0;
    bool disturbed = false;
    bool forgotten = false;  // The newest request's version, even if an older one has come since.
  };

  void inject_fault(Exchange& exchange);
  void land_late(Exchange copy);
  void land(Exchange& exchange);
  int apply(const Action& action, const Exchange& exchange);

  std::array<Entry, kOrders> entries_;
  std::vector<std::shared_ptr<Exchange>> under_way_;
  std::int64_t requests_ = 0;
  std::int64_t writes_ = 0;
  std::string meta_ = R"({"_meta":{}})";
};

}  // namespace millrace::simulation
