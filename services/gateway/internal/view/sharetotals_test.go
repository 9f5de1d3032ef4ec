package view

import (
	"maps"
	"testing"

	ebbv1 "github.com/ebb-scheduler/ebb/proto/ebb/v1"
)

func TestASurplusInOnePoolHidesNoShortfallInAnother(t *testing.T) {
	totals := totalShares([]*ebbv1.ShareRow{
		{Pool: "A100", Budget: "vision", OwedGpuHours: new(100.0), DeliveredGpuHours: 150},
		{Pool: "H100", Budget: "vision", OwedGpuHours: new(100.0), DeliveredGpuHours: 50},
		{Pool: "H100", Budget: "vision", User: "ada", DeliveredGpuHours: 50},
		{Pool: "H100", Budget: "vision/robots", OwedGpuHours: new(50.0), DeliveredGpuHours: 50},
	})
	got := map[string]float64{}
	for _, total := range totals {
		got[total.GetPool()+":"+total.GetBudget()] = total.GetDeliveredFraction()
	}
	want := map[string]float64{
		"A100:": 1, "A100:vision": 1.5, "H100:": 0.5, "H100:vision": 0.5, "H100:vision/robots": 1,
		":": 0.75, ":vision": 0.75, ":vision/robots": 1,
	}
	if !maps.Equal(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
}
