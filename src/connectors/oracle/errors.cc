#include "connectors/oracle/errors.h"

#include <fmt/core.h>

#include <algorithm>
#include <initializer_list>

#include "base/text.h"

namespace millrace::oracle {
namespace {

bool among(int code, std::initializer_list<int> codes) {
  return std::ranges::find(codes, code) != codes.end();
}

Trouble classify(int code, std::string_view message) {
  for (const char* prefix : {"DPI-1010", "DPI-1067", "DPI-1080"}) {
    if (message.starts_with(prefix)) return Trouble::Connection;
  }
  if (among(code, {18, 19, 20, 2391, 12500, 12510, 12516, 12518, 12519, 12520, 12540, 12549}))
    return Trouble::Crowded;
  // ODPI-C turns most of these into DPI-1080, but not during a login.
  if (among(code, {28,    603,   609,   1012,  1033,  1034,  1089,  1090,  1092,  1109,
                   2396,  3113,  3114,  3135,  3136,  3156,  4030,  4031,  4036,  12152,
                   12153, 12161, 12170, 12514, 12526, 12527, 12528, 12535, 12537, 12541,
                   12543, 12545, 12547, 12570, 12571, 12583, 25408})) {
    return Trouble::Connection;
  }
  // The listener or a profile gave the session up, or it failed over in the middle of its work.
  if (among(code, {2399, 12511, 12523, 12525, 12564, 25401, 25402})) return Trouble::Connection;
  // A full archive and a restricted session keep users out until an administrator ends them.
  if (among(code, {257, 1035})) return Trouble::Connection;
  // While a database restarts, its listener forgets the SID, and containers open one by one.
  if (among(code, {1014, 1094, 1219, 1507, 12505, 12521, 16331, 65024})) return Trouble::Connection;
  if (among(code, {308, 310, 312, 313, 334, 1281, 1284, 1285, 1289, 1291, 1292, 1368}))
    return Trouble::Logs;
  // An online log that is overwritten while it is read looks damaged, but its archive is sound.
  if (among(code, {311, 353, 356, 367, 368})) return Trouble::Logs;
  if (among(code, {600, 604, 1001, 1327, 1333, 1343, 1371})) return Trouble::Internal;
  if (among(code, {1555, 8180, 8181, 22924})) return Trouble::UndoExpired;
  if (code == 1307) return Trouble::NotMining;
  // 8103: the table was truncated or moved while it was read.
  return among(code, {1466, 8103}) ? Trouble::RecentDdl : Trouble::Other;
}

std::string fix_for(int code, Trouble trouble, std::string_view user) {
  if (trouble == Trouble::UndoExpired) {
    return "Raise UNDO_RETENTION above the time that the snapshot takes, as in "
           "ALTER SYSTEM SET UNDO_RETENTION = 14400; then run the job again.";
  }
  // 6550 is how PL/SQL reports a package that the user may not execute.
  if (among(code, {942, 1031, 1045, 6550})) return grant_fix(user);
  switch (code) {
    case 1017:
      return "Check 'username' and 'password'.";
    case 28000:
      return fmt::format("Run ALTER USER {} ACCOUNT UNLOCK;", user);
    case 28001:
      return fmt::format("Run ALTER USER {} IDENTIFIED BY a new password, and set 'password'.",
                         user);
    case 1300:
    case 16000:
      return "Connect to the primary database, not to a standby.";
    case 12154:
    case 12170:
    case 12541:
    case 12545:
      return "Check 'hostname' and 'port', or 'url', and that the listener is running.";
    case 12514:
      return "Check the service name in 'url' (lsnrctl services lists them), and that the database "
             "is open.";
    case 16331:
      return "LogMiner needs every container that wrote to the redo: run "
             "ALTER PLUGGABLE DATABASE ALL OPEN;";
    case 12505:
      return "'database-name' must be the instance's SID, and the instance running. For a service "
             "name, set "
             "'url' = 'jdbc:oracle:thin:@//HOST:PORT/SERVICE'.";
    case 65011:
      return "Check 'debezium.database.pdb.name'.";
    case 65040:
      return "LogMiner runs in the root container: connect there as a common (C##) user, and set "
             "'debezium.database.pdb.name'.";
    default:
      return {};
  }
}

ErrorDetails describe(int code, std::string_view message, std::string_view action,
                      std::string_view user) {
  const Trouble trouble = classify(code, message);
  return {
      .cause = fmt::format("Cannot {}: {}", action, trim(message)),
      .fix = fix_for(code, trouble, user),
      .retry = trouble <= Trouble::Crowded ? Retry::Later : Retry::Never,
  };
}

}  // namespace

OracleError::OracleError(int code, std::string_view message, std::string_view action,
                         std::string_view user)
    : Error(describe(code, message, action, user)), trouble_(classify(code, message)) {}

Error needs_resnapshot(std::string cause) {
  return Error({.cause = std::move(cause), .fix = std::string(kResnapshotFix)});
}

std::string grant_fix(std::string_view user) {
  return fmt::format(
      "As SYSDBA, run these, adding CONTAINER=ALL to each in a container database:\n"
      "  GRANT CREATE SESSION, SET CONTAINER, LOGMINING, SELECT ANY TRANSACTION, SELECT ANY TABLE, "
      "FLASHBACK ANY TABLE, SELECT_CATALOG_ROLE, EXECUTE_CATALOG_ROLE TO {0};\n"
      "  GRANT EXECUTE ON SYS.DBMS_LOGMNR TO {0};",
      user);
}

}  // namespace millrace::oracle
