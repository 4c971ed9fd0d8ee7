defaults: [td3_vector, _goals, _self_]
