package rpc

import (
	"maps"
	"testing"
)

func TestEveryRouteHasARule(t *testing.T) {
	unused := maps.Clone(rules)
	for service, info := range new(Server).grpcServer().GetServiceInfo() {
		for _, method := range info.Methods {
			route := "/" + service + "/" + method.Name
			if delete(unused, route); len(rules[route]) == 0 {
				t.Errorf("no rule says who may call %s", route)
			}
		}
	}
	if len(unused) > 0 {
		t.Errorf("these rules are for no route: %v", unused)
	}
}
