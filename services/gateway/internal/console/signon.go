package console

import (
	ebbv1 "github.com/ebb-scheduler/ebb/proto/ebb/v1"
	"github.com/ebb-scheduler/ebb/services/gateway/internal/authn/signin"
	"github.com/ebb-scheduler/ebb/services/gateway/internal/signon"
	"github.com/ebb-scheduler/ebb/services/internal/domain/event"
)

// signOnPath is where the identity provider sends a browser back to.
const signOnPath = root + "sign-on"

// These headers tell the script where to send the browser, and what to keep in its tab until it is back.
const providerHeader, verifierHeader = "Ebb-Provider", "Ebb-Verifier"

// OffersSignOn reports whether the cluster has an identity provider.
func (v *visit) OffersSignOn() bool { return v.SignOn != nil && v.SignOn.Enabled() }

// redirectURL comes from the browser, which knows the console's address even behind a proxy. The provider accepts
// only the URLs that are registered with it.
func (v *visit) redirectURL() string { return v.r.PostFormValue("origin") + signOnPath }

func (v *visit) startSignOn() (page, error) {
	provider, verifier, err := v.SignOn.StartInBrowser(v.ctx, v.redirectURL())
	if err != nil {
		return page{}, err
	}
	v.w.Header().Set(providerHeader, provider)
	v.w.Header().Set(verifierHeader, string(verifier))
	return done, nil
}

func (v *visit) finishSignOn() (page, error) {
	field := v.r.PostFormValue
	token, err := v.SignOn.FinishInBrowser(v.ctx, signon.Verifier(field("verifier")), signon.Callback{
		RedirectURL: v.redirectURL(), State: field("state"), Code: field("code"),
		Error: field("error"), ErrorDescription: field("error_description"),
	}, event.Role(ebbv1.Role_value[field("role")]))
	if err != nil {
		return page{}, err
	}
	return v.beginSession(signin.Pass{Token: token, OwnsToken: true})
}
