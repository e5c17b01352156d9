tenants: []
metricProviders: []
