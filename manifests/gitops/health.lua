-- Argo CD's health of a CephBenchmark or a CephBenchmarkCampaign.
local status = obj.status or {}

-- Until the operator has seen an edit, status speaks of the spec before it.
if status.observedGeneration ~= obj.metadata.generation then
  return { status = "Progressing", message = "waiting for the operator" }
end

local ready, stalled
for _, condition in ipairs(status.conditions or {}) do
  if condition.type == "Ready" then
    ready = condition
  elseif condition.type == "Stalled" and condition.status == "True" then
    stalled = condition
  end
end

if obj.metadata.deletionTimestamp ~= nil then
  return { status = "Progressing", message = "being deleted" }
elseif stalled ~= nil then
  return { status = "Degraded", message = stalled.reason .. ": " .. stalled.message }
elseif ready == nil then
  return { status = "Progressing", message = "waiting for the operator" }
elseif ready.status == "True" then
  return { status = "Healthy", message = ready.message }
elseif status.phase == "Suspended" then
  return { status = "Suspended", message = ready.message }
end
return { status = "Progressing", message = ready.message }
