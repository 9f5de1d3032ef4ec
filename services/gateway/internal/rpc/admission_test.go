package rpc

import (
	"fmt"
	"net/http"
	"testing"
	"time"
)

func TestCostlyCallsAreCappedForEachUserAndInAll(t *testing.T) {
	for kind, paths := range map[burden][]string{streams: {"/v1/events", "/v1/jobs/1:wait"}, reports: {"/v1/usage", "/v1/invoices/1/charges"}} {
		s, most := newStage(t), burdens[kind]
		held := &s.server.admission.held[kind]
		for range most.perUser {
			held.Add("mia")
		}
		for _, path := range paths {
			expect(t, ask(t, http.DefaultClient, http.MethodGet, s.url+path, "mia", ""), "429 [1]", fmt.Sprintf("mia has %d %s", most.perUser, most.name))
		}
		for range most.inAll - most.perUser {
			held.Add("others")
		}
		expect(t, ask(t, http.DefaultClient, http.MethodGet, s.url+paths[0], "sam", ""), "429 [1]", fmt.Sprintf("the gateway has %d %s", most.inAll, most.name))
		expect(t, ask(t, http.DefaultClient, http.MethodGet, s.url+"/v1/nodes", "mia", ""), "200", "")

		// Calls that were put off hold nothing, once their handlers have returned.
		for deadline, ticks := time.Now().Add(time.Minute), time.Tick(time.Millisecond); ; <-ticks {
			_, total := held.Add("probe")
			if held.Release("probe"); total == most.inAll+1 {
				break
			} else if time.Now().After(deadline) {
				t.Fatalf("%d %s are counted, want %d", total-1, most.name, most.inAll)
			}
		}
	}
}
