package config_test

import (
	"testing"

	"github.com/ebb-scheduler/ebb/services/internal/domain/config"
)

func TestOnlyAllowedAddressesGetEmail(t *testing.T) {
	rules := config.NotificationRules{DefaultDomain: "lab.example", AllowedAddresses: []string{"@cs.example", "ada@home.example"}}
	for text, want := range map[string]string{
		"ada": "ada@lab.example", "Bob@CS.example": "Bob@CS.example", "ada@home.example": "ada@home.example",
		"": "", "eve@home.example": "", "eve@evil.cs.example": "", "eve@cs.example.evil": "",
		"eve%evil.example@cs.example": "", "eve@evil.example@cs.example": "", "eve@evil.example,ada@cs.example": "",
		"ada@cs.example\r\nBcc: eve@evil.example": "", "ada@cs.example\n": "",
	} {
		if got := rules.Allowed(text); got != want {
			t.Errorf("%q gives %q, want %q", text, got, want)
		}
	}
	if got := (config.NotificationRules{}).Allowed("ada@lab.example"); got != "" {
		t.Errorf("with no rules, email goes to %s", got)
	}
}
