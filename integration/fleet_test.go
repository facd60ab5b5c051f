package integration

import (
	"context"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"

	"kproxy/integration/history"
	"kproxy/integration/trial"
)

func TestMembersCarryOnWhileTheJournalIsDown(t *testing.T) {
	plan := trialPlan(t)
	plan.Routes, plan.Source, plan.Target, plan.Suffix, plan.Journal = plan.Routes[:1], newCluster(t), nil, ".next", oldCluster(t)
	tr := trial.New(t, plan)
	a, b := tr.Start("a"), tr.Start("b")
	tr.Load(a, b)
	move := []string{"switch", "orders", "--to", "new/{topic}.next"}

	// It excuses nothing: no sender may notice.
	fault := history.Fault{Name: "the journal's cluster is down", From: tr.Now()}
	plan.Journal.Brokers[0].Kill(t)
	refused := a.Run(t, slices.Concat([]string{"route"}, move, []string{"--timeout", "2s"})...)
	if refused.Status != 1 || !strings.Contains(refused.Stderr, "journal does not answer") {
		t.Errorf("a switch gave %+v", refused)
	}
	late := kproxy.Launch(t, tr.Config("c"))
	late.Await(t, "the late member says why it is not ready", func(context.Context) error {
		code, why := late.Get(t, "/readyz")
		if code == http.StatusOK {
			t.Fatal("it is ready without the journal")
		}
		if fault.Evidence = string(why); !strings.Contains(fault.Evidence, "waiting for the fleet's journal") {
			return fmt.Errorf("/readyz gives %d %s", code, why)
		}
		return nil
	})
	tr.AwaitFlow()
	for _, m := range tr.Members {
		if code := m.Probe(t, "/readyz"); code != http.StatusOK {
			t.Errorf("/readyz of %s gives %d", m.Name, code)
		}
	}

	plan.Journal.Heal(t)
	tr.Healed(fault)
	c := tr.Admit("c", late)
	tr.Load(c)
	if receipts := tr.Move(c, move...); len(receipts) != 1 || receipts[0].Epoch != 2 {
		t.Errorf("once the journal was back, the switch gave %+v", receipts)
	}
	tr.Judge()
}
