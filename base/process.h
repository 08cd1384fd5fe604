// Child processes, started without a shell so that arguments stay text.
#pragma once

#include <sys/types.h>

#include <map>
#include <string>
#include <vector>

#include "base/result.h"
#include "base/time.h"

namespace trimtab {

struct Command {
  std::vector<std::string> arguments;  // the first is looked up on PATH
  std::map<std::string, std::string> environment;
  bool inheritEnvironment = true;
  std::string directory;
};

// Starts the command as the leader of a new session, appending its output to the file. Its standard error
// goes there too, unless it has a file of its own.
Result<pid_t> startProcess(const Command& command, const std::string& logFile,
                           const std::string& errorFile = "");

// Runs the command to its end and returns its standard output; a failure carries its standard error.
Result<std::string> runProcess(const Command& command, Duration timeout);

// The exit status as a shell reports it: 128 plus the signal, if one ended the process.
int exitCodeOf(int waitStatus);

}  // namespace trimtab
