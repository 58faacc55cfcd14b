#pragma once

#include "connectors/search/action_writer.h"
#include "connectors/search/assumptions.h"
#include "connectors/search/brief_replies.h"
#include "connectors/search/cluster.h"
#include "connectors/search/index_watch.h"
#include "connectors/search/rejections.h"
#include "connectors/search/throttle.h"
#include "connectors/sink.h"

namespace millrace::search {

// What outlasts a shipment.
struct Destination {
  const Settings& settings;
  const ActionWriter& actions;
  Cluster& cluster;
  IndexWatch& indices;
  Throttle throttle{settings.limits};
  Rejections rejections{settings};
  Assumptions assumptions;
  BriefReplies brief_replies;
  bool runs_scripts = true;
  Throttle::Clock::time_point quiet_until;  // Spaces out warnings.
};

// Sends the shipment as concurrent bulk requests, encoding the next while it waits. Retries
// whatever may yet succeed, and throws Retry::Later after some seconds without any progress.
void deliver_in_bulk(Destination& destination, Shipment& shipment);

}  // namespace millrace::search
