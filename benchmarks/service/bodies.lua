-- wrk script: posts each line of a file in turn, and ends with one line of JSON figures.
local requests, turn = {}, 0

function init(args)
  local headers = { ["Content-Type"] = "application/json", Authorization = "Bearer " .. args[2] }
  for body in io.lines(args[1]) do
    requests[#requests + 1] = wrk.format("POST", nil, headers, body)
  end
end

function request()
  turn = turn % #requests + 1
  return requests[turn]
end

function done(summary, latency)
  local e = summary.errors
  local failures = e.connect + e.read + e.write + e.status + e.timeout
  print(string.format("[%d,%d,%d,%d,%d]", summary.requests, failures, summary.duration,
    latency:percentile(50), latency:percentile(99)))
end
