package v1alpha1

import (
	"crypto/sha256"
	"encoding/hex"
	"time"

	authenticationv1 "k8s.io/api/authentication/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// TicketLifetime is how long after its creation a Ticket's secret is accepted.
const TicketLifetime = 2 * time.Minute

// TicketName returns the name of the Ticket for a secret. It does not give the secret away.
func TicketName(secret string) string {
	sum := sha256.Sum256([]byte(secret))
	return hex.EncodeToString(sum[:])
}

// Ticket proves to remora-server who holds a secret. It is created in the server's namespace, and named
// by the secret's SHA-256 in hex. An admission policy refuses one that names anyone but its creator.
// The server deletes it.
//
// +kubebuilder:object:root=true
type Ticket struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty"`

	// Its creator, as a SelfSubjectReview gives them.
	// +kubebuilder:validation:XValidation:rule="self == oldSelf",message="a ticket cannot be changed"
	User authenticationv1.UserInfo `json:"user"`
}

// TicketList is a list of Tickets.
//
// +kubebuilder:object:root=true
type TicketList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitempty"`
	Items           []Ticket `json:"items"`
}
