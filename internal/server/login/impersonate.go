package login

import (
	"strings"
	"unicode"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/client-go/rest"
)

// reserved begins Kubernetes' own users and groups. Check refuses a prefix that could lead to one.
const reserved = "system:"

// impersonation returns the names under which Kubernetes is to know the holder of an ID token.
func (o *Options) impersonation(claims map[string]any) (as rest.ImpersonationConfig, _ error) {
	name, _ := claims[o.UsernameClaim].(string)
	if !isName(name) {
		return as, apierrors.NewUnauthorized("the provider's ID token has no name in its claim " + o.UsernameClaim)
	}
	// As in Kubernetes, a provider that does not say is believed.
	if verified, stated := claims["email_verified"]; o.UsernameClaim == "email" && stated && verified != true {
		return as, apierrors.NewUnauthorized("the provider has not verified your email address")
	}
	as.UserName = o.ImpersonatePrefix + name
	groups, isList := claims[o.GroupsClaim].([]any)
	if !isList {
		groups = []any{claims[o.GroupsClaim]}
	}
	for _, group := range groups {
		if name, _ := group.(string); isName(name) {
			as.Groups = append(as.Groups, o.ImpersonatePrefix+name)
		}
	}
	return as, nil
}

// isName refuses what a header would not carry unchanged, and so might turn into another's name.
func isName(text string) bool {
	return text != "" && text == strings.TrimSpace(text) && !strings.ContainsFunc(text, unicode.IsControl)
}
