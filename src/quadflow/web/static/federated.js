export const FederatedCalls = () => null; export const askFederation = null;
