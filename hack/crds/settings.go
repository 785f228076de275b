package main

import "strings"

// queuedKinds gives the paths of the suspend flag that Kueue sets, and of the cluster spec.
var queuedKinds = map[string]struct{ suspend, cluster string }{
	"RayCluster": {".?spec.?suspend", "spec"},
	"RayJob":     {".?spec.?suspend", "spec.rayClusterSpec"},
	"RayService": {".?spec.?rayClusterConfig.?suspend", "spec.rayClusterConfig"},
}

// settingsRule holds back Kueue's patch, which flips suspend and erases the worker groups' own
// settings, until the operator has recorded the object as it stands. The record then tells
// internal/model/recorded what to restore, however late it looks. Kueue retries when the record arrives.
// MultiKueue's manager is exempt: it starts no pod, and may have no operator.
const settingsRule = `
self<suspend>.orValue(false) == oldSelf<suspend>.orValue(false) ||
self.?spec.?managedBy.orValue('') == 'kueue.x-k8s.io/multikueue' ||
(self<hasGroups> && self.<groups>.exists(g, <hasSettings>)) ||
(oldSelf.?recorded.?workerGroups.hasValue()
  ? oldSelf.recorded.?suspend.orValue(false) == oldSelf<suspend>.orValue(false) && oldSelf<hasGroups> &&
    oldSelf.<groups>.map(g, <hasSettings>, <settings>) == oldSelf.recorded.workerGroups.map(g, <settings>)
  : !oldSelf<hasGroups> || !oldSelf.<groups>.exists(g, <hasSettings>))`

const settingsMessage = "the operator has not yet recorded drainTimeoutSeconds and disruptionBudget as they are now, " +
	"which a change of suspend could lose; try again once it runs"

// addSettingsRule is here and not in a marker, so that the rule is written once for all kinds.
func addSettingsRule(root object, kind string) {
	paths, queued := queuedKinds[kind]
	if !queued || child(child(root, "properties"), "recorded") == nil {
		return
	}
	groups := paths.cluster + ".workerGroupSpecs"
	rule := strings.NewReplacer(
		"<suspend>", paths.suspend,
		"<groups>", groups,
		"<hasGroups>", strings.ReplaceAll("."+groups, ".", ".?")+".hasValue()",
		"<hasSettings>", "has(g.drainTimeoutSeconds) || has(g.disruptionBudget)",
		"<settings>", "[dyn(g.groupName), dyn(g.?drainTimeoutSeconds), "+
			"dyn(g.?disruptionBudget.?minAvailable), dyn(g.?disruptionBudget.?maxUnavailable)]",
	).Replace(unwrap(settingsRule))
	rules, _ := root["x-kubernetes-validations"].([]any)
	root["x-kubernetes-validations"] = append(rules, object{"rule": rule, "message": settingsMessage})
}
