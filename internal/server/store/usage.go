package store

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
)

const (
	usageFolder = "usage"
	usageName   = "%010d.%d-%d.%016d"
	// maxFailedPages is how many keys of a tenant's failed writes are kept for deletion. The next start finds others.
	maxFailedPages = 16
)

// UsagePage is one version of a document with a tenant's usage. Neither size nor age removes it; its writer does.
type UsagePage struct {
	Tenant Tenant
	// Number counts from 1. The page tells of no time outside From and To, which are seconds since 1970.
	Number, From, To int64
	// Size is in compressed bytes.
	Size  int64
	stamp int64
}

func (p UsagePage) key() string {
	name := fmt.Sprintf(usageName, p.Number, p.From, p.To, p.stamp)
	return p.Tenant.prefix() + usageFolder + "/" + name + documentSuffix
}

// usageBook has a tenant's pages in order, and the keys of writes that failed since the last that did not.
type usageBook struct {
	pages  []UsagePage
	failed []string
}

func (s *Store) usageOf(tenant Tenant) *usageBook {
	if s.usage[tenant] == nil {
		s.usage[tenant] = &usageBook{}
	}
	return s.usage[tenant]
}

func (s *Store) indexUsage(tenant Tenant, name string, o object) bool {
	page := UsagePage{Tenant: tenant, Size: o.size}
	_, err := fmt.Sscanf(name, usageName, &page.Number, &page.From, &page.To, &page.stamp)
	if err != nil || page.key() != o.key {
		return false
	}
	s.lastStamp = max(s.lastStamp, page.stamp)
	s.usageOf(tenant).pages = append(s.usageOf(tenant).pages, page)
	return true
}

// setAsideOutdatedUsage keeps each page's latest version. A page that is older than one before it has landed late,
// and builds on a version that no longer counts.
func (s *Store) setAsideOutdatedUsage() {
	for _, book := range s.usage {
		slices.SortFunc(book.pages, func(a, b UsagePage) int {
			return cmp.Or(cmp.Compare(a.Number, b.Number), cmp.Compare(b.stamp, a.stamp))
		})
		var kept []UsagePage
		for _, page := range book.pages {
			if len(kept) > 0 && page.stamp <= kept[len(kept)-1].stamp {
				s.outdated = append(s.outdated, page.key())
			} else {
				kept = append(kept, page)
			}
		}
		book.pages = kept
	}
}

// UsageTenants lists those that have pages.
func (s *Store) UsageTenants() (tenants []Tenant) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for tenant, book := range s.usage {
		if len(book.pages) > 0 {
			tenants = append(tenants, tenant)
		}
	}
	return tenants
}

// UsagePages lists a tenant's in order.
func (s *Store) UsagePages(tenant Tenant) []UsagePage {
	s.mu.Lock()
	defer s.mu.Unlock()
	if book := s.usage[tenant]; book != nil {
		return slices.Clone(book.pages)
	}
	return nil
}

// PutUsage stores a tenant's last page anew, or the next one. One tenant is for one goroutine at a time.
func (s *Store) PutUsage(ctx context.Context, page UsagePage, content any) error {
	data, err := encodeDocument(content)
	if err != nil {
		return err
	}
	page.Size, page.stamp = int64(len(data)), s.newStamp()
	_, err = s.bucket.put(ctx, page.key(), data)

	s.mu.Lock()
	defer s.mu.Unlock()
	book := s.usageOf(page.Tenant)
	if err != nil {
		book.failed = append(book.failed[max(0, len(book.failed)+1-maxFailedPages):], page.key())
		return err
	}
	s.outdated, book.failed = append(s.outdated, book.failed...), nil
	if last := len(book.pages) - 1; last >= 0 && book.pages[last].Number == page.Number {
		s.outdated, book.pages = append(s.outdated, book.pages[last].key()), book.pages[:last]
	}
	book.pages = append(book.pages, page)
	return nil
}

// ReadUsage reads a page or a later version of it. It returns ErrNotFound for one that is damaged or gone.
func (s *Store) ReadUsage(ctx context.Context, page UsagePage, content any) error {
	err := s.getDocument(ctx, page.key(), content)
	if errors.Is(err, ErrNotFound) {
		for _, later := range s.UsagePages(page.Tenant) {
			if later.Number == page.Number && later.stamp > page.stamp {
				return s.ReadUsage(ctx, later, content)
			}
		}
	}
	return err
}

// DeleteUsage removes a page.
func (s *Store) DeleteUsage(ctx context.Context, page UsagePage) error {
	if err := s.bucket.delete(ctx, page.key()); err != nil {
		return err
	}
	s.bucket.removeFolders(page.key())
	s.mu.Lock()
	defer s.mu.Unlock()
	book := s.usageOf(page.Tenant)
	book.pages = slices.DeleteFunc(book.pages, func(other UsagePage) bool { return other == page })
	if len(book.pages)+len(book.failed) == 0 {
		delete(s.usage, page.Tenant)
	}
	return nil
}
