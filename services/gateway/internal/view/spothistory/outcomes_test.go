package spothistory

import (
	"testing"
	"time"
)

func TestEachGuaranteeHasItsOwnOutcomes(t *testing.T) {
	day := time.Date(2026, 1, 1, 0, 0, 0, 0, time.UTC)
	ended := func(guarantee time.Duration, attempts, broken uint32) offer {
		return offer{guarantee: guarantee, outcomes: outcomes{attempts: attempts, broken: broken}}
	}
	all := addUp([]step{
		{start: day, offers: []offer{ended(time.Hour, 95, 0), ended(4*time.Hour, 3, 0)}},
		{start: day.AddDate(0, 0, 1), offers: []offer{ended(4*time.Hour, 2, 1)}},
	})
	long, short := all[0], all[1]
	if long.GetTotal().GetKeptFraction() != 0.8 || long.GetDays()[0].GetKeptFraction() != 0.5 ||
		len(long.GetDays()) != 2 || short.GetTotal().GetKeptFraction() != 1 {
		t.Errorf("got %v", all)
	}
}
