package main

import (
	"testing"
	"time"

	ebbv1 "github.com/ebb-scheduler/ebb/proto/ebb/v1"
)

func TestADrainsDatesAreInTheClustersTimeZone(t *testing.T) {
	c := newCluster(t)
	c.start("--config", c.write("cluster.yaml", "calendar: {time_zone: Asia/Tokyo}"))
	node := decode[ebbv1.ListNodesResponse](t, c.ebb("nodes", "-o", "json")).GetNodes()[0].GetName()
	day := time.Now().UTC().AddDate(0, 0, 7).Truncate(24 * time.Hour)
	drained := c.ebb("node", "drain", node, "-o", "json",
		"--at", day.Format(time.DateOnly), "--deadline", day.AddDate(0, 0, 1).Format(time.DateOnly))
	drain := decode[ebbv1.Node](t, drained).GetDrain()
	begin, deadline := drain.GetBeginTime().AsTime(), drain.GetDeadlineTime().AsTime()
	if midnight := day.Add(-9 * time.Hour); !begin.Equal(midnight) || !deadline.Equal(midnight.AddDate(0, 0, 1)) {
		t.Errorf("the drain lasts from %v to %v, want one day from %v", begin, deadline, midnight)
	}
}
