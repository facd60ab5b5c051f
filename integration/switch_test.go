package integration

import (
	"testing"

	"kproxy/integration/load"
	"kproxy/integration/trial"
)

// trialPlan is two routes from the old cluster to the new, under every family of sender.
func trialPlan(t *testing.T) trial.Plan {
	return trial.Plan{
		Binary: kproxy, Source: oldCluster(t), Target: newCluster(t), Routes: []string{"orders", "payments"},
		Families: []load.Family{load.HTTP(), load.JSONL(), load.Lines()}, Rate: 100,
	}
}
