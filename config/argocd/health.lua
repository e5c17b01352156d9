-- Argo CD health of a RolloutSequence or a RolloutAction. It uses none of Lua's libraries.

local status = obj.status or {}
if status.observedGeneration == nil or status.observedGeneration ~= obj.metadata.generation then
  return { status = "Progressing", message = "Waiting for the rollseq operator" }
end

local conditions = {}
for _, condition in ipairs(status.conditions or {}) do
  conditions[condition.type] = condition
end

local function holds(kind)
  return conditions[kind] ~= nil and conditions[kind].status == "True"
end

local function health(state, kind)
  local condition = conditions[kind]
  if condition == nil then
    return { status = state }
  end
  return { status = state, message = condition.reason .. ": " .. (condition.message or "") }
end

if holds("Stalled") then
  return health("Degraded", "Stalled")
end
if holds("Reconciling") then
  return health("Progressing", "Reconciling")
end
if holds("Ready") then
  -- Not Suspended: a sync would wait for a held rollout, which can take days.
  return health("Healthy", holds("Held") and "Held" or "Ready")
end
return health("Progressing", "Ready")
