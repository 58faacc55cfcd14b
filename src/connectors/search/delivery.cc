#include "connectors/search/delivery.h"

#include <deque>
#include <map>

#include "base/log.h"
#include "base/text.h"

namespace millrace::search {
namespace {

using namespace std::chrono_literals;
using Clock = Throttle::Clock;

constexpr auto kPatience = 10s;
constexpr auto kWarningInterval = 30s;
// Uploads advance only between steps of encoding.
constexpr std::size_t kWritesPerStep = 512;
constexpr std::size_t kLastActionsMax = 1024;

struct Batch {
  WriteList writes;
  bool unversioned = false;
  bool brief = false;  // It last asked for a brief reply.
  ByteBuffer body;
  std::optional<Method> encoded_with;  // Empty unless `body` can be sent as it is.
};

// A blocked or closed index is no fault of the document, whatever the status says.
bool may_pass(int status, const ServerError& error) {
  return status == 408 || status == 429 || status >= 500 ||
         error.type == "cluster_block_exception" || error.type == "index_closed_exception";
}

bool lacks_scripting(const ServerError& error) {
  return error.text.find("script_lang not supported") != std::string::npos ||
         error.text.find("cannot execute [inline] scripts") != std::string::npos ||
         error.text.find("cannot execute scripts") != std::string::npos;
}

// Each write that was read is in one place until it is settled: filling_, retries_, flying_, or
// among the held rejections.
class Delivery {
 public:
  Delivery(Destination& destination, Shipment& shipment)
      : to_(destination),
        shipment_(shipment),
        expected_size_(shipment.expected_size()),
        receipts_(shipment.receipts()) {}

  void run() {
    while (true) {
      if (can_fill()) fill();
      if (can_launch()) launch_next();
      if (flying_.empty() && stalled_) throw outage();
      if (exhausted_ && filling_.writes.empty() && retries_.empty() && flying_.empty()) break;
      if (auto finished = to_.cluster.wait(idle_time())) {
        Batch batch = std::move(flying_.extract(finished->ticket).mapped());
        settle(batch, finished->response);
        spare_ = std::move(batch);
      }
      confirm();
      // Held rejections keep later writes unconfirmed, which must not close the window for good.
      const bool stuck = !exhausted_ && !can_fill() && filling_.writes.empty() &&
                         retries_.empty() && flying_.empty();
      to_.rejections.release(shipment_, stuck);
      confirm();
    }
    to_.rejections.release(shipment_, true);
    confirm();
  }

  void suspect_flying() {
    for (const auto& [ticket, batch] : flying_) suspect_all(batch);
  }

 private:
  Method method(const Batch& batch) const {
    return {.replace = to_.indices.may_replace(),
            .scripts = to_.runs_scripts,
            .typed = to_.indices.server().has_mapping_types(),
            .exact = to_.indices.has_others_wide_decimals(),
            .assumes = receipts_ != nullptr && to_.indices.may_assume(),
            .version = batch.unversioned ? 0 : shipment_.version()};
  }

  // A shard works on a request with one thread. So requests shrink towards a shipment's end, or its
  // last would run alone for long.
  BulkLimits filling_limits() const {
    BulkLimits limits = to_.throttle.limits();
    const std::size_t begun = read_ - filling_.writes.size();
    if (begun >= expected_size_) return limits;
    const std::size_t share = (expected_size_ - begun) / limits.requests;
    limits.actions = std::min(limits.actions, std::max(share, kLastActionsMax));
    return limits;
  }

  bool has_room(const BulkLimits& limits) const {
    return filling_.writes.size() < limits.actions && filling_.body.size() < limits.bytes &&
           read_ - confirmed_ < Shipment::kUnconfirmedMax;
  }
  bool can_fill() const { return !exhausted_ && has_room(filling_limits()); }

  void fill() {
    const BulkLimits limits = filling_limits();
    const Method how = method(filling_);
    if (filling_.writes.empty()) filling_.encoded_with = how;
    if (filling_.encoded_with != how) filling_.encoded_with.reset();
    for (std::size_t count = 0; count < kWritesPerStep && has_room(limits); ++count) {
      const std::optional<Write> write = shipment_.next();
      exhausted_ = !write;
      if (exhausted_) return;
      std::string fault = to_.actions.address_fault(*write);
      if (fault.empty()) fault = add_to_filling(*write, how);
      // There is nothing to remove at an impossible address.
      if (!fault.empty() && !write->removal) to_.rejections.reject_now(shipment_, *write, fault);
      ++read_;
    }
  }

  // Returns why the write cannot be encoded, or empty.
  std::string add_to_filling(const Write& write, const Method& how) {
    const std::optional<Stamp> assumed =
        how.assumes ? to_.assumptions.make(*receipts_, write, read_) : std::nullopt;
    std::string fault = to_.actions.append(filling_.body, write, how, as_stored(assumed));
    if (!fault.empty()) return fault;
    filling_.writes.add(write, read_, assumed);
    if (!assumed && to_.actions.must_read(write, how)) filling_.encoded_with.reset();
    return {};
  }

  // It lasts until the next call.
  const StoredDocument* as_stored(const std::optional<Stamp>& assumed) {
    if (!assumed) return nullptr;
    assumed_.found = assumed->exists();
    assumed_.stamp = *assumed;
    return &assumed_;
  }

  bool must_read(const WriteList& writes, std::size_t index, const Method& how) const {
    return !(how.assumes && writes.assumed(index)) &&
           to_.actions.must_read(writes.write(index), how);
  }

  bool can_launch() const {
    const bool has_batch = !retries_.empty() || (!filling_.writes.empty() && !can_fill());
    const bool draining = stalled_ || (to_.indices.has_claims_to_withdraw() && !flying_.empty());
    return has_batch && !draining && flying_.size() < to_.throttle.limits().requests &&
           Clock::now() >= to_.throttle.resume_at();
  }

  std::chrono::milliseconds idle_time() const {
    if (can_fill() || can_launch()) return 0ms;
    const auto pause = to_.throttle.resume_at() - Clock::now();
    return pause > 0ms ? std::chrono::ceil<std::chrono::milliseconds>(pause) : 100ms;
  }

  void launch_next() {
    const bool is_new = retries_.empty();
    Batch batch = is_new ? take_filling() : take_retry();
    try {
      if (to_.indices.has_claims_to_withdraw()) to_.indices.withdraw_claims();
      drop_removals_in(to_.indices.check(index_uses(batch)), batch);
      if (batch.encoded_with != method(batch)) encode(batch);
      if (batch.writes.empty()) return;
    } catch (const Error& error) {
      if (error.details().retry == Retry::Never) throw;
      return retry_later(std::move(batch), error.details().cause);
    }
    const Method how = method(batch);
    // Only a replacement is as cheap and as harmless the second time.
    batch.brief = is_new && how.replace && !to_.settings.routing_column &&
                  to_.brief_replies.pay_off(batch.writes.size());
    std::string target = to_.actions.path(how) + "/_bulk?filter_path=" +
                         (batch.brief ? "errors" : "items.%2A.status%2Citems.%2A.error");
    if (how.assumes) target += "%2Citems.%2A._seq_no%2Citems.%2A._primary_term";
    const std::uint64_t ticket = to_.cluster.start_bulk(target, batch.body.view());
    flying_.emplace(ticket, std::move(batch));
  }

  Batch take_filling() {
    spare_.writes.clear();
    spare_.body.clear();
    return std::exchange(filling_,
                         {.writes = std::move(spare_.writes), .body = std::move(spare_.body)});
  }

  Batch take_retry() {
    while (true) {
      Batch batch = std::move(retries_.front());
      retries_.pop_front();
      const BulkLimits limits = to_.throttle.limits();
      const std::size_t size = batch.writes.size();
      if (size == 1 || (size <= limits.actions && batch.body.size() <= limits.bytes)) return batch;
      split(batch);
    }
  }

  void split(const Batch& batch) {
    Batch halves[] = {{.unversioned = batch.unversioned}, {.unversioned = batch.unversioned}};
    for (std::size_t at = 0; at < batch.writes.size(); ++at) {
      halves[at >= batch.writes.size() / 2].writes.add_from(batch.writes, at);
    }
    retries_.push_front(std::move(halves[1]));
    retries_.push_front(std::move(halves[0]));
  }

  IndexUses index_uses(const Batch& batch) const {
    if (to_.settings.index.is_fixed()) return {{to_.settings.index.pattern(), true}};
    IndexUses uses;
    for (std::size_t at = 0; at < batch.writes.size(); ++at) {
      const Write write = batch.writes.write(at);
      const std::string_view index = to_.actions.address(write).index;
      auto use = uses.find(index);
      if (use == uses.end()) use = uses.emplace(index, false).first;
      use->second |= !write.removal;
    }
    return uses;
  }

  // A delete with a version would create the index.
  void drop_removals_in(const IndexNames& absent, Batch& batch) const {
    if (absent.empty()) return;
    WriteList kept;
    for (std::size_t at = 0; at < batch.writes.size(); ++at) {
      if (absent.contains(to_.actions.address(batch.writes.write(at)).index)) continue;
      kept.add_from(batch.writes, at);
    }
    batch.writes = std::move(kept);
    batch.encoded_with.reset();
  }

  void encode(Batch& batch) {
    const Method how = method(batch);
    const std::vector<StoredDocument> stored = read_stored(batch, how);
    auto next_stored = stored.begin();
    batch.body.clear();
    WriteList needed;
    for (std::size_t at = 0; at < batch.writes.size(); ++at) {
      const Write write = batch.writes.write(at);
      const std::optional<Stamp> assumed = how.assumes ? batch.writes.assumed(at) : std::nullopt;
      const StoredDocument* old =
          must_read(batch.writes, at, how) ? &*next_stored++ : as_stored(assumed);
      if (old && to_.actions.is_needless(write, *old)) continue;
      MILLRACE_ASSERT(to_.actions.append(batch.body, write, how, old).empty());
      needed.add(write, batch.writes.position(at), assumed);
    }
    batch.writes = std::move(needed);
    batch.encoded_with = how;
  }

  std::vector<StoredDocument> read_stored(const Batch& batch, const Method& how) {
    ByteBuffer request;
    std::size_t count = 0;
    for (std::size_t at = 0; at < batch.writes.size(); ++at) {
      if (!must_read(batch.writes, at, how)) continue;
      request.append(count++ == 0 ? R"({"docs":[)" : "},");
      to_.actions.open_address(request, batch.writes.write(at), how);
    }
    if (count == 0) return {};
    request.append("}]}");
    HttpResponse response =
        to_.cluster.call("POST", to_.actions.path(how) + "/_mget", request.view());
    auto documents = read_stored_documents(response.body, count, to_.actions.column_names());
    if (documents) return std::move(*documents);
    const bool forbidden =
        response.status == 403 || response.body.find("security_exception") != std::string::npos;
    throw Error({.cause = fmt::format("Cannot read the documents of index {} to change them: {}.",
                                      to_.settings.index.pattern(), describe(response)),
                 .fix = "Check that the user may read the index, and that it keeps _source.",
                 .retry = forbidden ? Retry::Never : Retry::Later});
  }

  // May move from `batch`.
  void settle(Batch& batch, HttpResponse& response) {
    if (response.repeated) suspect_all(batch);
    if (response.ok()) {
      if (const auto failed = batch.brief ? read_brief_reply(response.body) : std::nullopt)
        return *failed ? ask_again_in_full(std::move(batch)) : settle_actions(batch, {});
      if (const auto reply = read_bulk_reply(response.body, batch.writes.size())) {
        if (batch.encoded_with->assumes) {
          for (const AppliedAction& applied : reply->applied)
            to_.assumptions.note_applied(*receipts_, batch.writes, applied);
        }
        return settle_actions(batch, reply->failures);
      }
    }
    if (response.ok() || response.status >= 500 ||
        response.outcome == HttpResponse::Outcome::Lost) {
      suspect_all(batch);
      return retry_later(std::move(batch), describe(response) + ".");
    }
    // A gateway says 404 while it has no route to the cluster.
    if (!response.answered() || response.status == 404 ||
        may_pass(response.status, read_request_error(response.body))) {
      return retry_later(std::move(batch), describe(response) + ".");
    }
    if (response.status != 400 && response.status != 413) throw forbidden(describe(response));
    // Nothing was applied, and the answer does not say which action is to blame.
    if (batch.writes.size() == 1) return reject(batch, 0, describe(response));
    if (response.status == 413) to_.throttle.note_too_large(batch.body.size());
    split(batch);
  }

  void ask_again_in_full(Batch batch) {
    to_.brief_replies.note(/*any_failed=*/true);
    // Any of them may have failed in a way that lets it land later.
    suspect_all(batch);
    retries_.push_back(std::move(batch));
  }

  void settle_actions(const Batch& batch, const std::vector<FailedAction>& failures) {
    to_.brief_replies.note(!failures.empty());
    Batch again{.unversioned = batch.unversioned};
    Batch outranked{.unversioned = true};
    std::string trouble;
    for (const FailedAction& failure : failures) {
      const auto& [index, status, error] = failure;
      if (status >= 500) shipment_.suspect(batch.writes.write(index).id);
      if (batch.writes.assumed(index) && !may_pass(status, error)) {
        to_.assumptions.note_failed(*receipts_, batch.writes, failure);
        outranked.writes.add(batch.writes.write(index), batch.writes.position(index));
      } else if (status == 409 && !batch.unversioned) {
        // We never sent a higher version, and a conditional action lost a race: either way our
        // content is not there.
        outranked.writes.add_from(batch.writes, index);
      } else if (status == 409 || may_pass(status, error)) {
        again.writes.add_from(batch.writes, index);
        trouble = error.text;
      } else if (lacks_scripting(error) && batch.encoded_with->scripts) {
        to_.runs_scripts = false;
        outranked.writes.add_from(batch.writes, index);
      } else if (status == 401 || status == 403 || error.type == "index_not_found_exception") {
        to_.indices.check_again();  // It knows better what became of the index.
        throw forbidden(error.text);
      } else {
        reject(batch, index, error.text);
      }
    }
    to_.rejections.count_accepted(batch.writes.size() - failures.size());
    if (!outranked.writes.empty()) retries_.push_back(std::move(outranked));
    if (again.writes.size() < batch.writes.size()) {
      trouble_since_.reset();
      stalled_ = false;
    }
    if (again.writes.size() * 2 > batch.writes.size()) {
      return retry_later(std::move(again), trouble + ".");
    }
    to_.throttle.note_success();
    if (!again.writes.empty()) retries_.push_back(std::move(again));
  }

  void reject(const Batch& batch, std::size_t index, const std::string& reason) {
    if (batch.writes.write(index).removal) throw forbidden(reason);
    to_.rejections.hold(batch.writes, index, reason + ".");
  }

  void retry_later(Batch batch, std::string cause) {
    batch.encoded_with.reset();
    retries_.push_back(std::move(batch));
    to_.throttle.note_setback();
    trouble_ = std::move(cause);
    const Clock::time_point now = Clock::now();
    if (!trouble_since_) trouble_since_ = now;
    stalled_ = now - *trouble_since_ > kPatience;
    if (now < to_.quiet_until) return;
    to_.quiet_until = now + kWarningInterval;
    log::warning("Retrying writes to index {}. {}", to_.settings.index.pattern(), trouble_);
  }

  void suspect_all(const Batch& batch) {
    for (std::size_t at = 0; at < batch.writes.size(); ++at) {
      shipment_.suspect(batch.writes.write(at).id);
    }
  }

  void confirm() {
    std::size_t settled = to_.rejections.first_position().value_or(read_);
    const auto stop_before = [&](const Batch& batch) {
      if (!batch.writes.empty()) settled = std::min(settled, batch.writes.position(0));
    };
    stop_before(filling_);
    for (const Batch& batch : retries_) stop_before(batch);
    for (const auto& [ticket, batch] : flying_) stop_before(batch);
    if (settled > confirmed_) shipment_.confirm(confirmed_ = settled);
  }

  Error outage() const {
    return Error({.cause = fmt::format("Index {} takes no writes. {}", to_.settings.index.pattern(),
                                       trouble_),
                  .retry = Retry::Later});
  }

  Error forbidden(const std::string& reason) const {
    return Error({.cause = fmt::format("Cannot write to index {}: {}.",
                                       to_.settings.index.pattern(), reason),
                  .fix = "Check that the index exists, and that the user may write and delete in "
                         "it. Then run the job again."});
  }

  Destination& to_;
  Shipment& shipment_;
  const std::size_t expected_size_;
  Receipts* const receipts_;
  StoredDocument assumed_;
  std::size_t read_ = 0;
  std::size_t confirmed_ = 0;
  bool exhausted_ = false;
  Batch filling_;
  Batch spare_;  // Only for its memory.
  std::deque<Batch> retries_;
  std::map<std::uint64_t, Batch> flying_;
  std::optional<Clock::time_point> trouble_since_;
  std::string trouble_;
  bool stalled_ = false;
};

}  // namespace

void deliver_in_bulk(Destination& destination, Shipment& shipment) {
  Delivery delivery(destination, shipment);
  try {
    delivery.run();
  } catch (...) {
    destination.cluster.abandon();
    destination.rejections.forget_held();
    delivery.suspect_flying();
    throw;
  }
}

}  // namespace millrace::search
